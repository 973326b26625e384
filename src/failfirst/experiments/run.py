"""A run: many proofs side by side, kept in the store however it ends."""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from failfirst.errors import RunStopped
from failfirst.experiments.diagnose import diagnose
from failfirst.experiments.prove import Proof
from failfirst.store.results import Diagnosis, Run, TestResult
from failfirst.suite.case import Case
from failfirst.trials.budget import require_prices
from failfirst.trials.history import HistoryTest
from failfirst.trials.lab import Lab, open_lab, together
from failfirst.trials.options import Options
from failfirst.trials.sampler import Sampler
from failfirst.trials.subject import load_subjects


class SuiteRun:
    """`proofs` can be watched while it runs, and `result` is set even if it is cancelled."""

    def __init__(
        self, cases: Sequence[Case], options: Options, trials: int | None = None, full: bool = False
    ) -> None:
        self.proofs: list[Proof] = []
        self.result: Run | None = None
        self._subjects = load_subjects(cases, full=full)
        if options.max_cost is not None and not options.offline:
            require_prices(endpoint for s in self._subjects for endpoint in (s.endpoint, s.grader.judge))
        self._options, self._trials = options, trials
        self._diagnoses: dict[Proof, Diagnosis] = {}

    async def run(self) -> Run:
        async with open_lab(self._options) as lab:
            return await self.run_in(lab)

    async def run_in(self, lab: Lab) -> Run:
        """For an experiment that makes several runs, on one budget."""
        started = time.time()
        self.proofs = [Proof(s, Sampler(lab, s.case), self._trials) for s in self._subjects]
        # Each open test keeps a call in flight. More would only hold memory, and outlast the prompt cache.
        places = asyncio.Semaphore(lab.options.most_calls)
        try:
            await together(self._prove(proof, places) for proof in self.proofs)
        except RunStopped as stop:
            return self._conclude(lab, started, stopped=str(stop))
        except asyncio.CancelledError:
            self._conclude(lab, started, interrupted=True)
            raise
        return self._conclude(lab, started)

    async def _prove(self, proof: Proof, places: asyncio.Semaphore) -> None:
        async with places:
            await proof.run()
        proof.sampler.export()
        if isinstance(proof.subject, HistoryTest) and proof.ruling()[0] == "vacuous":
            self._diagnoses[proof] = await diagnose(proof.subject)

    def _conclude(self, lab: Lab, started: float, stopped: str = "", interrupted: bool = False) -> Run:
        tests = [replace(p.result(stopped), diagnosis=self._diagnoses.get(p)) for p in self.proofs]
        run = Run(
            started=started,
            seconds=time.time() - started,
            tests=tests,
            offline=lab.options.offline,
            interrupted=interrupted,
            stopped=stopped,
        )
        projects: dict[str, list[TestResult]] = {}
        for test in tests:
            projects.setdefault(test.root, []).append(test)
        try:
            ids = [lab.store(Path(root)).add_run(replace(run, tests=own)) for root, own in projects.items()]
            self.result = replace(run, id=ids[0])
        except RunStopped as stop:
            self.result = replace(run, stopped=stopped or str(stop))
        return self.result
