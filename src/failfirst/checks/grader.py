"""All of a test's reply assertions, the free ones first."""

from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property

from failfirst.checks import judge
from failfirst.checks.functions import load_function
from failfirst.checks.replies import forbidden, missing
from failfirst.models.call import Call
from failfirst.models.providers import endpoint_of
from failfirst.models.request import Endpoint
from failfirst.store.outcomes import Broken, Outcome, Reply, TrialError
from failfirst.suite.case import Case

Usable = Callable[[Reply], bool]  # whether a stored answer may be reused
Ask = Callable[[Call, Usable], Awaitable[Reply]]

_BROKEN_OFF = ("reply", "transport", "rejected", "overflow")  # errors that leave the earlier replies valid


class Grader:
    def __init__(self, case: Case) -> None:
        self.assertions = case.file.assertions
        self.functions = [load_function(case, name) for name in self.assertions.python]
        self._case = case

    @cached_property
    def judge(self) -> Endpoint | None:
        return (
            endpoint_of(self._case.judge, self._case.yaml.place("judge")) if self.assertions.graded else None
        )

    async def grade(self, replies: list[Reply], asked: str, ask: Ask) -> Outcome:
        """`asked` is the user's last request, which a judge needs in order to understand the replies."""
        broken = forbidden(self.assertions, replies) + missing(self.assertions, replies)
        try:
            broken = broken or self.by_functions(replies) or await self.by_judge(replies, asked, ask)
        except TrialError as error:
            return Outcome.spoiled(error, replies)
        return Outcome.graded(replies, broken)

    def unfinished(self, replies: list[Reply], error: TrialError) -> Outcome:
        """A trial that broke off is an error, unless the agent had already done what it must not."""
        if error.kind in _BROKEN_OFF and (broken := forbidden(self.assertions, replies)):
            return Outcome.graded(replies, broken)
        return Outcome.spoiled(error, replies)

    def by_functions(self, replies: Sequence[Reply]) -> list[Broken]:
        return [broken for function in self.functions if (broken := function.broken(replies))]

    async def by_judge(self, replies: Sequence[Reply], asked: str, ask: Ask) -> list[Broken]:
        for statement in self.assertions.graded:
            assert self.judge
            call = Call(self.judge, judge.question(statement, asked, replies))
            try:
                answer = await ask(call, lambda stored: judge.verdict_in(stored) is not None)
            except TrialError as error:
                if error.kind in ("missing", "budget"):
                    raise
                raise TrialError("judge", f"the judge did not answer: {error}") from None
            if broken := judge.ruling(statement, answer):
                return [broken]
        return []
