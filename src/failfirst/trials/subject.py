"""The one idea: a test, an arm and a draw give an outcome. Experiments know nothing else of a trial."""

from collections.abc import Sequence
from typing import Protocol

from failfirst.checks.grader import Grader
from failfirst.models.request import Endpoint, Request
from failfirst.store.outcomes import Outcome
from failfirst.store.results import Leak
from failfirst.suite.case import Arm, Case
from failfirst.trials.history import FixtureCache, HistoryTest
from failfirst.trials.sampler import Draw, Sampler


class Subject(Protocol):
    """A test with all its files read and checked."""

    @property
    def case(self) -> Case: ...

    @property
    def grader(self) -> Grader: ...

    @property
    def endpoint(self) -> Endpoint | None: ...

    @property
    def warnings(self) -> list[str]: ...

    @property
    def leaks(self) -> list[Leak]: ...

    def key(self, arm: Arm) -> str:
        """Names the arm's samples."""

    def request(self, arm: Arm) -> Request:
        """The first request of a trial, as far as it is known beforehand."""

    async def trial(self, sampler: Sampler, arm: Arm, draw: Draw) -> Outcome: ...

    async def audit(self, sampler: Sampler, arms: dict[Arm, list[Outcome]]) -> list[str]:
        """Warnings; or TrialError, if the server did not show the model all that it was sent."""

    def release(self) -> None:
        """Frees the encoded requests."""


def load_subjects(cases: Sequence[Case], *, full: bool = False) -> list[Subject]:
    """Raises InputError for whatever is wrong with any of the tests, before a call is made."""
    fixtures: FixtureCache = {}
    subjects: list[Subject] = []
    for case in cases:
        if case.file.environment:
            from failfirst.trials.environment.subject import EnvironmentTest  # most runs need no sandbox

            subjects.append(EnvironmentTest(case))
        else:
            test = HistoryTest.load(case, fixtures)
            test.check_ending()
            subjects.append(test.with_window(test.whole_history()) if full else test)
        _ = subjects[-1].endpoint, subjects[-1].grader.judge
    return subjects
