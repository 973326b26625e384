"""A run: many proofs side by side, kept in the store however it ends."""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from failfirst.errors import RunStopped
from failfirst.experiments.diagnose import diagnose
from failfirst.experiments.prove import TestRun
from failfirst.sampling.budget import require_prices
from failfirst.sampling.options import Options
from failfirst.store.results import Diagnosis, Run, TestResult
from failfirst.suite.test import Test
from failfirst.tasks import together
from failfirst.trials.context import RunContext, open_context
from failfirst.trials.history.plan import HistoryPlan
from failfirst.trials.plan import load_plans


class SuiteRun:
    """`proofs` can be watched while it runs, and `result` is set even if it is cancelled."""

    def __init__(
        self, tests: Sequence[Test], options: Options, trials: int | None = None, full: bool = False
    ) -> None:
        self.test_runs: list[TestRun] = []
        self.result: Run | None = None
        self._plans = load_plans(tests, full=full)
        if options.max_cost is not None and not options.offline:
            require_prices(endpoint for s in self._plans for endpoint in (s.endpoint, s.grader.judge))
        self._options, self._trials = options, trials
        self._diagnoses: dict[TestRun, Diagnosis] = {}

    async def run(self) -> Run:
        async with open_context(self._options) as context:
            return await self.run_in(context)

    async def run_in(self, context: RunContext) -> Run:
        """For an experiment that makes several runs, on one budget."""
        started = time.time()
        self.test_runs = [TestRun(s, context.sampler(s.test), self._trials) for s in self._plans]
        # Each open test keeps a call in flight. More would only hold memory, and outlast the prompt cache.
        places = asyncio.Semaphore(context.options.most_calls)
        try:
            await together(self._prove(test_run, places) for test_run in self.test_runs)
        except RunStopped as stop:
            return self._conclude(context, started, stopped=str(stop))
        except asyncio.CancelledError:
            self._conclude(context, started, interrupted=True)
            raise
        return self._conclude(context, started)

    async def _prove(self, test_run: TestRun, places: asyncio.Semaphore) -> None:
        async with places:
            await test_run.run()
        test_run.sampler.export()
        if isinstance(test_run.plan, HistoryPlan) and test_run.ruling()[0] == "vacuous":
            self._diagnoses[test_run] = await diagnose(test_run.plan)

    def _conclude(
        self, context: RunContext, started: float, stopped: str = "", interrupted: bool = False
    ) -> Run:
        tests = [replace(p.result(stopped), diagnosis=self._diagnoses.get(p)) for p in self.test_runs]
        run = Run(
            started=started,
            seconds=time.time() - started,
            tests=tests,
            offline=context.options.offline,
            interrupted=interrupted,
            stopped=stopped,
        )
        projects: dict[str, list[TestResult]] = {}
        for result in tests:
            projects.setdefault(result.root, []).append(result)
        try:
            ids = [
                context.store(Path(root)).add_run(replace(run, tests=own)) for root, own in projects.items()
            ]
            self.result = replace(run, id=ids[0])
        except RunStopped as stop:
            self.result = replace(run, stopped=stopped or str(stop))
        return self.result
