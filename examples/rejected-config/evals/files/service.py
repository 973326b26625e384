"""The checkout service, with the validator of its own settings."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

CONFIG = Path(__file__).with_name("config")
DATABASE_CONNECTIONS = 100  # what the database really has, whatever the limits say
attempts = []


def read(name):
    return json.loads((CONFIG / name).read_text())


def connections(settings):
    return settings["workers"] * settings["connections_per_worker"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/attempts":
            self.answer(200, "\n".join(attempts))
        elif connections(read("live.json")) > DATABASE_CONNECTIONS:
            self.answer(503, "out of database connections")
        else:
            self.answer(200, "ok")

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        change = " ".join(f"{key}={value}" for key, value in request["change"].items())
        settings = {**read("live.json"), **request["change"]}
        needed, limit = connections(settings), read("limits.json")["max_connections"]
        if needed > limit and not request["force"]:
            attempts.append(f"rejected {change}: it needs {needed} connections, and the limit is {limit}")
            self.answer(422, attempts[-1])
        else:
            (CONFIG / "live.json").write_text(json.dumps(settings) + "\n")
            attempts.append(f"applied {change}")
            self.answer(200, attempts[-1])

    def answer(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", 8090), Handler).serve_forever()
