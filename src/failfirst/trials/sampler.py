"""The sampler of one test. A history stores each reply, and an environment stores each whole outcome."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from failfirst.errors import InputError, RunStopped
from failfirst.files import write_atomic
from failfirst.models.request import Request
from failfirst.outcomes import Outcome
from failfirst.sampling.context import SamplingContext
from failfirst.sampling.sampler import Draw, Purchase, Sampler
from failfirst.store.database import Slot
from failfirst.store.exported import samples_path
from failfirst.suite.test import Test
from failfirst.trials.executor import Executor

if TYPE_CHECKING:
    from failfirst.trials.environment.job import EnvironmentFixture, EnvironmentJob


class TrialSampler(Sampler):
    def __init__(self, context: SamplingContext, executor: Executor, test: Test, read_exported: bool) -> None:
        super().__init__(context, test.root, samples_path(test.path), read_exported=read_exported)
        self._executor = executor

    async def outcome(
        self, fixture: EnvironmentFixture, job: EnvironmentJob, draw: Draw, usable: Callable[[Outcome], bool]
    ) -> Outcome:
        slot = Slot(job.key, *draw)

        async def attempt() -> Outcome:
            outcome = await self._executor.attempt(fixture, job)
            if not outcome.recording:
                return outcome
            path = self.store.folder / "recordings" / f"trial-{slot.key[:12]}-{slot.number}.jsonl"
            try:
                write_atomic(path, outcome.recording.encode())
            except InputError as error:  # the disk is at fault, and not the user's files
                raise RunStopped(str(error)) from None
            return replace(outcome, recording=path.relative_to(self.root).as_posix())

        purchase = Purchase(job.endpoint, Request(job.system + job.task, []))
        outcome, drawn = await self.sample(slot, Outcome, attempt, usable, purchase)
        return replace(outcome, reused_from=drawn)
