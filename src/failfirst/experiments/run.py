"""A run: many tests side by side, kept in the store however it ends."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from failfirst.conversation.replies import Usage
from failfirst.errors import RunStopped
from failfirst.experiments.diagnose import diagnose
from failfirst.experiments.prove import USUAL_RIGOUR, Rigour, TestRun
from failfirst.experiments.rule_effects import evidence_among, pairs_wanted, rule_effects, trials_of
from failfirst.models.prices import cost
from failfirst.sampling.budget import expected_usage, require_prices
from failfirst.sampling.options import Options
from failfirst.store.results import Diagnosis, Run, TestResult
from failfirst.suite.test import Test
from failfirst.tasks import together
from failfirst.trials.context import RunContext, open_context
from failfirst.trials.history.plan import HistoryPlan
from failfirst.trials.plan import load_plans


class SuiteRun:
    """`test_runs` can be watched while it runs, and `result` is set even if it is cancelled."""

    def __init__(
        self, tests: Sequence[Test], options: Options, rigour: Rigour = USUAL_RIGOUR, full: bool = False
    ) -> None:
        self.plans = load_plans(tests, full=full)
        self.test_runs: list[TestRun] = []
        self.result: Run | None = None
        if options.max_cost is not None and not options.offline:
            require_prices(endpoint for plan in self.plans for endpoint in (plan.endpoint, plan.grader.judge))
        self._options, self._rigour = options, rigour
        self._diagnoses: dict[TestRun, Diagnosis] = {}
        self._results: dict[TestRun, TestResult] = {}  # of the tests that have finished

    async def run(self) -> Run:
        async with open_context(self._options) as context:
            return await self.run_in(context)

    async def run_in(self, context: RunContext) -> Run:
        """The same, for an experiment that makes several runs on one budget."""
        started = time.time()
        self.test_runs = [TestRun(plan, context.sampler(plan.test), self._rigour) for plan in self.plans]
        # Under a limit one test is finished before the next begins, or none might be. Otherwise each open
        # test keeps a call in flight. More would only hold memory, and outlast the prompt cache.
        has_limit = context.options.has_limit and not context.options.offline
        places = asyncio.Semaphore(1 if has_limit else context.options.calls_at_once)
        try:
            ordered = _best_value_first(self.test_runs) if has_limit else self.test_runs
            await together(self._prove(test_run, places) for test_run in ordered)
            if self._rigour.seeks_effect:
                await self._settle_rules(places)
        except RunStopped as stop:
            return self._conclude(context, started, stopped=str(stop))
        except asyncio.CancelledError:
            self._conclude(context, started, interrupted=True)
            raise
        return self._conclude(context, started)

    async def _prove(self, test_run: TestRun, places: asyncio.Semaphore) -> None:
        async with places:
            await test_run.run()
        test_run.export()
        self._results[test_run] = result = test_run.result()
        if isinstance(test_run.plan, HistoryPlan) and result.verdict == "vacuous":
            self._diagnoses[test_run] = await diagnose(test_run.plan)

    async def _settle_rules(self, places: asyncio.Semaphore) -> None:
        """Draws further pairs where a rule's tests, taken together, are close to showing an effect."""
        owners = {id(result): test_run for test_run, result in self._results.items()}
        rules = rule_effects([self._results[test_run] for test_run in self.test_runs])
        await together(
            self._settle_rule([owners[id(result)] for result in evidence_among(rule.tests)], places)
            for rule in rules
        )

    async def _settle_rule(self, test_runs: list[TestRun], places: asyncio.Semaphore) -> None:
        async def draw(test_run: TestRun, pairs: int) -> None:
            async with places:
                del self._results[test_run]
                await together(test_run.draw_up_to(arm, pairs) for arm in test_run.arms)
                await test_run.review()
            test_run.export()
            test_run.plan.release()
            self._results[test_run] = test_run.result()

        while True:
            trials = {run: trials_of(self._results[run]) for run in test_runs if self._results[run].effect}
            if not (pairs := pairs_wanted(list(trials.values()))):
                return
            await together(
                draw(run, pairs)
                for run, own in trials.items()
                if own.can_draw_more and len(own.pairs) < pairs
            )

    def _conclude(
        self, context: RunContext, started: float, stopped: str = "", interrupted: bool = False
    ) -> Run:
        results = [
            replace(self._results.get(each) or each.result(stopped), diagnosis=self._diagnoses.get(each))
            for each in self.test_runs
        ]
        run = Run(
            started=started,
            seconds=time.time() - started,
            tests=results,
            offline=context.options.offline,
            interrupted=interrupted,
            stopped=stopped,
        )
        projects: dict[str, list[TestResult]] = {}
        for result in results:
            projects.setdefault(result.root, []).append(result)
        try:
            ids = [
                context.store(Path(root)).add_run(replace(run, tests=own)) for root, own in projects.items()
            ]
            self.result = replace(run, id=ids[0])
        except RunStopped as stop:
            self.result = replace(run, stopped=stopped or str(stop))
        return self.result


def _best_value_first(test_runs: Sequence[TestRun]) -> list[TestRun]:
    """Returns the tests by cost. A rule's second test tells less than its first, so it counts double."""
    costs = {test_run: _cost_of_one_call(test_run) for test_run in test_runs}
    tests_of_rule: Counter[object] = Counter()
    weighted = {}
    for test_run in sorted(test_runs, key=costs.__getitem__):
        tests_of_rule[rule := tuple(test_run.plan.test.removed)] += 1
        weighted[test_run] = costs[test_run] * tests_of_rule[rule]
    return sorted(weighted, key=weighted.__getitem__)


def _cost_of_one_call(test_run: TestRun) -> float:
    """Returns it in dollars or, where the model has no price, in millions of tokens."""
    plan = test_run.plan
    usage = expected_usage(plan.endpoint, plan.request(plan.test.arms[-1])) if plan.endpoint else Usage()
    return (plan.endpoint and cost(plan.endpoint, usage)) or usage.input_tokens / 1e6
