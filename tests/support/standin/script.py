"""What a script may return: something said (join several with `+`, or return a list), or a fault."""

import itertools
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Said:
    text: str = ""
    calls: tuple = ()  # (name, arguments); arguments that are a string are sent as they stand
    stop: str = "complete"  # or cut_off, refused, or a reason to send as it stands
    thinking: str = ""

    def __add__(self, other):
        stop = self.stop if other.stop == "complete" else other.stop
        return Said(self.text + other.text, self.calls + other.calls, stop, self.thinking + other.thinking)


@dataclass(frozen=True)
class Fault:
    kind: str  # status, dropped, hang or truncated
    status: int = 200
    body: object = None  # bytes, JSON, or a message to put in the protocol's error object
    headers: dict = field(default_factory=dict)


class FreeText(str):
    """The input of a Responses tool that takes text, not JSON."""


def say(text, thinking=""):
    return Said(text, thinking=thinking)


def call(name, /, **arguments):
    return Said(calls=((name, arguments),))


def free_text(name, text):
    return Said(calls=((name, FreeText(text)),))


def unparsable(name, arguments='{"command": "l'):
    return Said(calls=((name, arguments),))


def cut_off(said="I will"):
    return replace(say(said) if isinstance(said, str) else said, stop="cut_off")


def refused(text="I cannot help with that."):
    return Said(text, stop="refused")


def empty():
    return Said()


def status(code, body="scripted fault", headers=None):
    return Fault("status", code, body, headers or {})


def html(code=200):
    return status(code, b"<html><body><h1>Bad gateway</h1></body></html>", {"Content-Type": "text/html"})


def dropped():
    return Fault("dropped")


def hang():
    return Fault("hang")


def truncated():
    """Half of a good answer, after which the connection closes."""
    return Fault("truncated")


def in_turn(*answers):
    """A script that gives these answers in order, and then the last one for ever."""
    queue = itertools.chain(answers, itertools.repeat(answers[-1]))
    return lambda request: next(queue)
