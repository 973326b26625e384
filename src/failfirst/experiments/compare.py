"""`compare`: test by test, does the second side pass more often than the first, or less?"""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from failfirst.errors import FINAL_ERRORS, RunStopped
from failfirst.experiments.evidence import ENOUGH, advantage
from failfirst.experiments.prove import STREAM, TestRun
from failfirst.experiments.run import SuiteRun
from failfirst.experiments.verdict import errors_failed, errors_passed
from failfirst.outcomes import Arm, Outcome
from failfirst.sampling.options import Options
from failfirst.sampling.sampler import Draw
from failfirst.store.results import Run, Spend, Tally, TestResult
from failfirst.suite.test import Test
from failfirst.tasks import together
from failfirst.trials.context import open_context

Change = Literal["better", "worse", "no evidence", "error", "only before", "only after"]

_ROUND = 10
_WORTH_MORE = 0.15  # pass rates that look closer than this would not be told apart by the trials left


@dataclass(frozen=True)
class Pair:
    before: TestResult | None
    after: TestResult | None

    @property
    def test(self) -> TestResult:
        test = self.after or self.before
        assert test
        return test

    @property
    def change(self) -> Change:
        """Of the arm that has to hold."""
        if not (self.before and self.after):
            return "only before" if self.before else "only after"
        if "error" in (self.before.verdict, self.after.verdict):
            return "error"
        if "interrupted" in (self.before.cause, self.after.cause):  # so the server was not audited
            return "no evidence"
        return change(Tally.of(self.before.tested), Tally.of(self.after.tested), self.after.pass_rate[1])

    @property
    def need(self) -> Literal["gone", "new"] | None:
        """Whether the test has stopped showing a need for its rule, or begun to, beyond chance."""
        if not (self.before and self.after) or len(self.before.arms) < 2:
            return None
        control = change(self.before.without_rule, self.after.without_rule, self.after.pass_rate[1])
        match self.before.verdict, self.after.verdict, control:
            case "proven" | "failed", "vacuous", "better":
                return "gone"
            case "vacuous", "proven", "worse":
                return "new"
        return None

    @property
    def warnings(self) -> list[str]:
        if not (self.before and self.after):
            return []
        sides = {"before": self.before, "after": self.after}
        shared = [warning for warning in self.before.warnings if warning in self.after.warnings]
        own = (f"{side}: {w}" for side, test in sides.items() for w in test.warnings if w not in shared)
        return [*_doubts(self.before, self.after), *shared, *own]


@dataclass(frozen=True)
class Comparison:
    labels: tuple[str, str]
    pairs: list[Pair]
    spend: Spend

    @property
    def exit_code(self) -> int:
        changes = {pair.change for pair in self.pairs}
        return 3 if "error" in changes else int("worse" in changes)


def change(before: Tally, after: Tally, high: float) -> Change:
    """The evidence that `proven` asks of two arms, with every error counted against the claim."""
    if advantage(errors_failed(after), errors_passed(before), high) >= ENOUGH:
        return "better"
    worse = advantage(errors_failed(before), errors_passed(after), high) >= ENOUGH
    return "worse" if worse else "no evidence"


def compare_runs(before: Run, after: Run) -> Comparison:
    sides = [{test.path: test for test in run.tests} for run in (before, after)]
    pairs = [Pair(sides[0].get(path), sides[1].get(path)) for path in sides[0] | sides[1]]
    return Comparison((f"run {before.id}", f"run {after.id}"), pairs, Spend())


class CompareRun:
    """Runs the same tests under two settings. `proofs` can be watched meanwhile."""

    def __init__(self, sides: Mapping[str, Sequence[Test]], options: Options) -> None:
        before, after = sides
        self._labels, self._options = (before, after), options
        # The judge defaults to the model under test, and a sterner judge would pass for a worse agent.
        judged_alike = [
            dataclasses.replace(test, judge=first.judge)
            for first, test in zip(sides[before], sides[after], strict=True)
        ]
        self._suites = [SuiteRun(tests, options) for tests in (sides[before], judged_alike)]
        self.result: Comparison | None = None

    @property
    def test_runs(self) -> list[TestRun]:
        return [test_run for suite in self._suites for test_run in suite.test_runs]

    async def run(self) -> Comparison:
        async with open_context(self._options) as context:
            sides = []
            for suite in self._suites:
                if (run := await suite.run_in(context)).stopped:
                    raise RunStopped(run.stopped)
                sides.append([_Side(*each) for each in zip(suite.test_runs, run.tests, strict=True)])
            pairs = await together(_settled(*both) for both in zip(*sides, strict=True))
        spend = sum((test_run.sampler.spend for test_run in self.test_runs), Spend())
        self.result = Comparison(self._labels, pairs, spend)
        return self.result


@dataclass
class _Side:
    test_run: TestRun
    result: TestResult

    async def draw_up_to(self, arm: Arm, total: int) -> bool:
        """Whether it can still draw."""
        plan, sampler = self.test_run.plan, self.test_run.sampler
        outcomes: list[Outcome] = list(self.result.arms[arm])
        numbers = range(len(outcomes), total)
        for outcome in await together(plan.trial(sampler, arm, Draw(STREAM, n)) for n in numbers):
            if outcome.error_kind in FINAL_ERRORS:
                break
            outcomes.append(outcome)
        self.result = replace(self.result, arms=self.result.arms | {arm: outcomes})
        return len(outcomes) >= total


async def _settled(before: _Side, after: _Side) -> Pair:
    """A verdict can rest on two trials of an arm, which is too few to compare it. So more are drawn."""
    verdicts = {before.result.verdict, after.result.verdict}
    for arm in (arm for arm in after.result.arms if arm in before.result.arms and "error" not in verdicts):
        is_control = arm != list(after.result.arms)[-1]
        same_samples = before.test_run.plan.key(arm) == after.test_run.plan.key(arm)
        if same_samples or (is_control and len(verdicts) == 1):
            continue
        most = after.test_run.plan.test.file.max_trials
        for total in (*range(_ROUND, most, _ROUND), most):
            first, second = (Tally.of(side.result.arms[arm]) for side in (before, after))
            if not _worth_more(first, second, after.result.pass_rate[1]):
                break
            if not all(await together(side.draw_up_to(arm, total) for side in (before, after))):
                break
    for side in (before, after):
        side.test_run.plan.release()
        side.test_run.sampler.export()
    return Pair(before.result, after.result)


def _worth_more(before: Tally, after: Tally, high: float) -> bool:
    if change(before, after, high) != "no evidence" or not (before.valid and after.valid):
        return False
    gap = abs(before.passed / before.valid - after.passed / after.valid)
    return min(before.drawn, after.drawn) < _ROUND or gap >= _WORTH_MORE


def _doubts(before: TestResult, after: TestResult) -> Iterator[str]:
    if before.window and after.window and before.window.history != after.window.history:
        yield "the test's history is not the same on both sides, which may explain a change"
    if before.terms and after.terms and before.terms != after.terms:
        yield "the test itself or its judge is not the same on both sides, which may explain a change"
    both = list(zip(before.tested, after.tested, strict=False))
    same_setting = (before.model, before.rule_files) == (after.model, after.rule_files)
    if same_setting and both and all(a.replies == b.replies and b.reused_from for a, b in both):
        yield "both sides rest on the same samples; `failfirst run --fresh` draws new ones"
