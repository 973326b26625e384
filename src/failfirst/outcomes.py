"""What came of one trial."""

from typing import Literal

from msgspec import Struct, field

from failfirst.conversation.replies import Reply
from failfirst.errors import ErrorKind, TrialError

Arm = Literal["without_rule", "with_rule"]


class BrokenAssertion(Struct, frozen=True, omit_defaults=True):
    """An assertion that did not hold."""

    promise: str
    expected: str = ""
    found: str = ""


class Outcome(Struct, frozen=True, omit_defaults=True):
    status: Literal["pass", "fail", "error"]
    replies: list[Reply] = field(default_factory=list)
    broken: list[BrokenAssertion] = field(default_factory=list)
    error_kind: ErrorKind | None = None
    error: str = ""
    diff: str = ""  # what the agent changed in its environment
    kept: str = ""  # where a failed environment trial's files were left
    recording: str = ""  # a transcript of an environment trial, for dump-fixture
    reused_from: float | None = None  # when the sample was drawn, if not in this run

    @classmethod
    def graded(cls, replies: list[Reply], broken: list[BrokenAssertion]) -> "Outcome":
        return cls("fail" if broken else "pass", replies, broken)

    @classmethod
    def spoiled(cls, error: TrialError, replies: list[Reply]) -> "Outcome":
        return cls("error", replies, error_kind=error.kind, error=error.message)
