"""All of a test's reply assertions, the free ones first."""

from collections.abc import Callable, Sequence
from functools import cached_property

from failfirst.checks.functions import load_function
from failfirst.checks.replies import forbidden, missing
from failfirst.conversation.replies import Reply
from failfirst.errors import InputError, TrialError
from failfirst.judge.grading import grading_question
from failfirst.judge.service import Judge
from failfirst.models.providers import endpoint_of
from failfirst.models.request import Endpoint
from failfirst.outcomes import BrokenAssertion, Outcome
from failfirst.sampling.sampler import Draw, Sampler
from failfirst.suite.test import Test

_BROKEN_OFF = ("reply", "transport", "rejected", "overflow")  # errors that leave the earlier replies valid


class Grader:
    def __init__(self, test: Test, tested_model: Callable[[], Endpoint | None]) -> None:
        self.assertions = test.file.assertions
        self.functions = [load_function(test, name) for name in self.assertions.python]
        self._test, self._tested_model = test, tested_model

    @cached_property
    def judge(self) -> Endpoint | None:
        """The judge of the `graded` assertions, or None if the test has none."""
        return self._judge_endpoint if self.assertions.graded else None

    def helper(self, sampler: Sampler) -> Judge:
        """Returns the judge for work that the test can do without. Raises TrialError if there is none."""
        try:
            return Judge(self._judge_endpoint, sampler)
        except InputError as error:
            raise TrialError("judge", f"there is no judge: {error}") from None

    @cached_property
    def _judge_endpoint(self) -> Endpoint:
        settings = self._test.judge
        if not settings.model and (tested := self._tested_model()):  # the one that the fixture records
            settings = settings.model_copy(update={"model": str(tested)})
        return endpoint_of(settings, self._test.yaml.place("judge"))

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
            question = grading_question(statement, asked, as_seen(replies))
            if broken := await Judge(self.judge, sampler).ask(question, draw):
                return [broken]
        return []


def as_seen(replies: Sequence[Reply]) -> list[Reply]:
    """Returns the replies as the user would see them."""
    return list(replies)
