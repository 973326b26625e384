"""What a model answered, and what came of a trial."""

from typing import Any, Literal

from msgspec import Struct, field

from failfirst.conversation.messages import ToolUse

Stop = Literal["complete", "cut_off", "refused", "empty", "unknown"]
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
# Another draw would end the same way.
FINAL_ERRORS: frozenset[ErrorKind] = frozenset({"rejected", "overflow", "unfaithful", "missing", "budget"})


class TrialError(Exception):
    """Something other than the agent's behaviour spoiled a trial."""

    def __init__(self, kind: ErrorKind, message: str) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return self.message


class Usage(Struct, frozen=True, omit_defaults=True):
    input_tokens: int = 0  # all of the prompt, cache reads and writes included; 0 if not reported
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(getattr(self, name) + getattr(other, name) for name in self.__struct_fields__))


class Reply(Struct, frozen=True, omit_defaults=True):
    """One answer of a model."""

    text: str = ""
    calls: list[ToolUse] = field(default_factory=list)
    stop: Stop = "complete"
    usage: Usage = Usage()
    served_by: str = ""  # the model and server, as the answer names them
    native: Any = None  # reasoning that the protocol wants echoed untouched in the next call


class Broken(Struct, frozen=True, omit_defaults=True):
    """An assertion that did not hold."""

    promise: str
    expected: str = ""
    found: str = ""


class Outcome(Struct, frozen=True, omit_defaults=True):
    status: Literal["pass", "fail", "error"]
    replies: list[Reply] = field(default_factory=list)
    broken: list[Broken] = field(default_factory=list)
    error_kind: ErrorKind | None = None
    error: str = ""
    diff: str = ""  # what the agent changed in its environment
    kept: str = ""  # where a failed environment trial's files were left
    recording: str = ""  # a transcript of an environment trial, for dump-fixture
    reused_from: float | None = None  # when the sample was drawn, if not in this run

    @classmethod
    def graded(cls, replies: list[Reply], broken: list[Broken]) -> "Outcome":
        return cls("fail" if broken else "pass", replies, broken)

    @classmethod
    def spoiled(cls, error: TrialError, replies: list[Reply]) -> "Outcome":
        return cls("error", replies, error_kind=error.kind, error=error.message)
