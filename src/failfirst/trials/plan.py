"""The one idea: a test, an arm and a draw give an outcome. Experiments know nothing else of a trial."""

from collections.abc import Sequence
from typing import Protocol

from failfirst.checks.grader import Grader
from failfirst.models.request import Endpoint, Request
from failfirst.outcomes import Arm, Outcome
from failfirst.sampling.sampler import Draw
from failfirst.store.results import Leak
from failfirst.suite.test import Test
from failfirst.trials.history.inputs import FixtureCache
from failfirst.trials.history.plan import HistoryPlan
from failfirst.trials.sampler import TrialSampler


class TrialPlan(Protocol):
    """A test with all its files read and checked."""

    @property
    def test(self) -> Test: ...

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

    async def trial(self, sampler: TrialSampler, arm: Arm, draw: Draw) -> Outcome: ...

    async def audit(self, sampler: TrialSampler, arms: dict[Arm, list[Outcome]]) -> list[str]:
        """Warnings; or TrialError, if the server did not show the model all that it was sent."""

    def release(self) -> None:
        """Frees the encoded requests."""


def load_plans(tests: Sequence[Test], *, full: bool = False) -> list[TrialPlan]:
    """Raises InputError for whatever is wrong with any of the tests, before a call is made."""
    fixtures: FixtureCache = {}
    plans: list[TrialPlan] = []
    for test in tests:
        if test.file.environment:
            from failfirst.trials.environment.plan import EnvironmentPlan  # most runs need no sandbox

            plans.append(EnvironmentPlan(test))
        else:
            plan = HistoryPlan.load(test, fixtures)
            plan.check_ending()
            plans.append(plan.with_window(plan.whole_history()) if full else plan)
        _ = plans[-1].endpoint, plans[-1].grader.judge
    return plans
