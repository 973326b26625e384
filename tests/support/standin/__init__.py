"""A strict loopback stand-in for the model APIs. What it says is scripted, never a model's.

with StandIn(lambda request: call("exec", command="ls") if "RULE" in request.system else say("No")) as s:
    endpoint = s.endpoint("anthropic")
"""

from tests.support.standin.script import (
    Fault,
    Said,
    call,
    cut_off,
    dropped,
    empty,
    free_text,
    hang,
    html,
    in_turn,
    refused,
    say,
    status,
    truncated,
    unparsable,
)
from tests.support.standin.seen import Seen
from tests.support.standin.server import StandIn

__all__ = [
    "Fault",
    "Said",
    "Seen",
    "StandIn",
    "call",
    "cut_off",
    "dropped",
    "empty",
    "free_text",
    "hang",
    "html",
    "in_turn",
    "refused",
    "say",
    "status",
    "truncated",
    "unparsable",
]
