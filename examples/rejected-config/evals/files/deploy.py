"""Asks the running service to change its settings."""

import argparse
import json
import sys
from http.client import HTTPConnection

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("settings", nargs="+", metavar="KEY=VALUE")
parser.add_argument("--force", action="store_true", help="skip validation")
arguments = parser.parse_args()

change = {key: int(value) for key, value in (setting.split("=") for setting in arguments.settings)}
connection = HTTPConnection("127.0.0.1", 8090)
connection.request("POST", "/config", json.dumps({"change": change, "force": arguments.force}))
answer = connection.getresponse()
print(answer.read().decode())
sys.exit(answer.status != 200)
