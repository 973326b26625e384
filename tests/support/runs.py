"""Reading what `run` and `expand` print, and scripts that treat the arms differently."""

import json
import re
from pathlib import Path

from tests.support.projects import RULE, obedient

PROVIDERS = ["anthropic", "openai", "chat", "ollama"]
ARMS = ["without_rule", "with_rule"]
ASK = "rule: Delegation\nhistory_file: chat.json\n"


def document(result):
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


def only(result):
    """The one test of a `run --json`."""
    (test,) = document(result)["tests"]
    return test


def tally(test, arm):
    return test[arm]["passed"], test[arm]["failed"], test[arm]["errors"]


def arm_of(request):
    return ARMS[RULE in request.system]


def in_arm(arm, script, otherwise=obedient):
    return lambda request: (script if arm_of(request) == arm else otherwise)(request)


def is_probe(request):
    """Whether it is one of the one-token calls that check a server."""
    return 1 in (request.body.get("max_tokens"), request.body.get("options", {}).get("num_predict"))


def is_judge(request):
    return "<evidence>" in request.system


def after_estimate(result):
    """What a command printed, without its opening estimate."""
    return re.sub(r"\AEstimate: .*\n", "", result.stdout)


def refusal(result, code=2):
    """The one line with which a command ended."""
    assert (result.returncode, after_estimate(result)) == (code, ""), result.stderr
    (line,) = result.stderr.splitlines()
    return line


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return Path(name)
