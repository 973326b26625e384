"""Errors that end a command or spoil a trial. A message is one line: the place, the cause and the fix."""

from typing import Literal


class FailfirstError(Exception):
    """Base of every error that failfirst raises on purpose."""

    exit_code = 3


class InputError(FailfirstError):
    """A wrong command line, file or setting."""

    exit_code = 2


class RunStopped(FailfirstError):
    """No further trial can succeed: a bad key, no quota, a store that cannot be written."""


ErrorKind = Literal[
    "transport",  # retries did not get an answer
    "rejected",  # the server refuses this request
    "overflow",  # the history does not fit the model's context
    "unfaithful",  # the server did not show the model the whole history, or the tools
    "reply",  # cut off, refused, empty, or with arguments that are not JSON
    "judge",
    "check",  # a `python:` check crashed
    "environment",  # a tool is missing, set-up failed, or a service did not start
    "missing",  # offline, and the stored samples end here
    "budget",  # the cost limit was reached
]
# After one of these, another trial would end in the same way.
FINAL_ERRORS: frozenset[ErrorKind] = frozenset({"rejected", "overflow", "unfaithful", "missing", "budget"})


class TrialError(Exception):
    """Something other than the agent's behaviour spoiled a trial."""

    def __init__(self, kind: ErrorKind, message: str) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return self.message
