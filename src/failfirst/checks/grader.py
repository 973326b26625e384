"""All of a test's reply assertions, the free ones first."""

from collections.abc import Sequence
from functools import cached_property

from failfirst.checks.functions import load_function
from failfirst.checks.replies import forbidden, missing
from failfirst.conversation.replies import Reply
from failfirst.errors import TrialError
from failfirst.judge.grading import grading_question
from failfirst.judge.service import Judge
from failfirst.models.providers import endpoint_of
from failfirst.models.request import Endpoint
from failfirst.outcomes import BrokenAssertion, Outcome
from failfirst.sampling.sampler import Draw, Sampler
from failfirst.suite.test import Test

_BROKEN_OFF = ("reply", "transport", "rejected", "overflow")  # errors that leave the earlier replies valid


class Grader:
    def __init__(self, test: Test) -> None:
        self.assertions = test.file.assertions
        self.functions = [load_function(test, name) for name in self.assertions.python]
        self._test = test

    @cached_property
    def judge(self) -> Endpoint | None:
        return (
            endpoint_of(self._test.judge, self._test.yaml.place("judge")) if self.assertions.graded else None
        )

    async def grade(self, replies: list[Reply], asked: str, sampler: Sampler, draw: Draw) -> Outcome:
        """`asked` is the user's last request, which a judge needs in order to understand the replies."""
        broken = forbidden(self.assertions, replies) + missing(self.assertions, replies)
        try:
            broken = (
                broken or self.by_functions(replies) or await self.by_judge(replies, asked, sampler, draw)
            )
        except TrialError as error:
            return Outcome.spoiled(error, replies)
        return Outcome.graded(replies, broken)

    def unfinished(self, replies: list[Reply], error: TrialError) -> Outcome:
        """A trial that broke off is an error, unless the agent had already done what it must not."""
        if error.kind in _BROKEN_OFF and (broken := forbidden(self.assertions, replies)):
            return Outcome.graded(replies, broken)
        return Outcome.spoiled(error, replies)

    def by_functions(self, replies: Sequence[Reply]) -> list[BrokenAssertion]:
        return [broken for function in self.functions if (broken := function.broken(replies))]

    async def by_judge(
        self, replies: Sequence[Reply], asked: str, sampler: Sampler, draw: Draw
    ) -> list[BrokenAssertion]:
        for statement in self.assertions.graded:
            assert self.judge
            question = grading_question(statement, asked, replies)
            if broken := await Judge(self.judge, sampler).ask(question, draw):
                return [broken]
        return []
