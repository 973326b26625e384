"""One test's samples: reused where they may be, else drawn and stored as they arrive."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from failfirst.errors import InputError, RunStopped
from failfirst.files import shown, write_atomic
from failfirst.models.call import Call
from failfirst.models.meter import METER
from failfirst.models.prices import cost
from failfirst.models.request import Endpoint, Request
from failfirst.store.database import Sample, Slot
from failfirst.store.exported import read_samples, samples_path, write_samples
from failfirst.store.outcomes import Outcome, Reply, TrialError
from failfirst.store.results import Spend
from failfirst.suite.case import Case
from failfirst.trials.budget import guess_cost
from failfirst.trials.lab import Lab

if TYPE_CHECKING:
    from failfirst.trials.environment.job import EnvironmentFixture, EnvironmentJob

T = TypeVar("T", Reply, Outcome)


class Draw(NamedTuple):
    """Which repeat of a request this is. Samples that choose a window have streams of their own."""

    stream: str
    number: int


@dataclass(frozen=True)
class _Order:
    """What a new sample is paid for."""

    endpoint: Endpoint | None
    first_request: Request


class Sampler:
    def __init__(self, lab: Lab, case: Case, *, read_exported: bool = True) -> None:
        self.lab, self._case, self._read_exported = lab, case, read_exported
        self.store = lab.store(case.root)
        self.spend = Spend()
        self.redrawn = 0  # stored samples that were errors
        self._used: dict[Slot, Sample] = {}
        self._counted: set[Slot] = set()  # each removal of --ablate reads the same samples

    async def reply(
        self, call: Call, draw: Draw, usable: Callable[[Reply], bool] = lambda _: True
    ) -> tuple[Reply, float | None]:
        """The reply, and when it was drawn if it is reused. One that is not `usable` is drawn again."""

        async def send() -> Reply:
            async with self.lab.first_alone(call.key):
                return await self.lab.executor.send(call)

        return await self._get(
            Slot(call.key, *draw), Reply, send, usable, _Order(call.endpoint, call.request)
        )

    async def outcome(
        self, fixture: EnvironmentFixture, job: EnvironmentJob, draw: Draw, usable: Callable[[Outcome], bool]
    ) -> Outcome:
        slot = Slot(job.key, *draw)

        async def attempt() -> Outcome:
            outcome = await self.lab.executor.attempt(fixture, job)
            if not outcome.recording:
                return outcome
            path = self.store.folder / "recordings" / f"trial-{slot.key[:12]}-{slot.number}.jsonl"
            try:
                write_atomic(path, outcome.recording.encode())
            except InputError as error:  # the disk is at fault, and not the user's files
                raise RunStopped(str(error)) from None
            return replace(outcome, recording=path.relative_to(self._case.root).as_posix())

        order = _Order(job.endpoint, Request(job.system + job.task, []))
        outcome, drawn = await self._get(slot, Outcome, attempt, usable, order)
        return replace(outcome, reused_from=drawn)

    def export(self) -> None:
        if self.lab.options.export and self._used:
            write_samples(samples_path(self._case.path), self._used)

    async def _get(
        self,
        slot: Slot,
        kind: type[T],
        make: Callable[[], Awaitable[T]],
        usable: Callable[[T], bool],
        order: _Order,
    ) -> tuple[T, float | None]:
        options, series = self.lab.options, (self._case.root, slot.key, slot.stream)
        async with self.lab.lock(slot):
            stale = options.fresh and series not in self.lab.renewed
            if found := None if stale else self._recall(slot, kind):
                value, sample, spend = found
                # Offline nothing can be drawn again, so an error is replayed as the error that it was.
                if usable(value) or options.offline:
                    self.spend += Spend() if slot in self._counted else spend
                    self._use(slot, sample)
                    return value, sample.drawn
                self.redrawn += 1
            if options.offline:
                raise self._not_stored(slot)
            value = await self._pay(slot.key, make, order)
            sample = Sample(time.time(), msgspec.json.encode(value))
            # Older samples go only now, so that --fresh against a server that is down loses nothing.
            self.store.add_sample(slot, sample, alone=options.fresh and series not in self.lab.renewed)
            self.lab.renewed.add(series)
            self._use(slot, sample)
            return self.store.decode(sample.body, kind), None  # as a later run will read it: JSON has no NaN

    def _recall(self, slot: Slot, kind: type[T]) -> tuple[T, Sample, Spend] | None:
        if sample := self.store.sample(slot):
            return self.store.decode(sample.body, kind), sample, Spend(reused=1, oldest=sample.drawn)
        if not (self.lab.options.offline and (sample := self._exported.get(slot))):
            return None
        try:
            value = msgspec.json.decode(sample.body, type=kind)
        except msgspec.ValidationError as error:
            raise InputError(f"{shown(samples_path(self._case.path))}: {error}; export it again") from None
        return value, sample, Spend(reused=1, exported=1, oldest=sample.drawn)

    async def _pay(self, key: str, make: Callable[[], Awaitable[T]], order: _Order) -> T:
        if not (self.lab.budget and order.endpoint):
            value = await make()
            self.spend += _spent(order.endpoint, value)
            return value
        async with self.lab.budget.allow(key, guess_cost(order.endpoint, order.first_request)) as bill:
            unmetered = METER.set(partial(self.lab.budget.extend, bill, order.endpoint))
            try:
                value = await make()
            finally:
                METER.reset(unmetered)
            self.spend += (spent := _spent(order.endpoint, value))
            bill.dollars = bill.dollars if spent.cost is None else spent.cost
        return value

    def _use(self, slot: Slot, sample: Sample) -> None:
        self._counted.add(slot)
        if self.lab.options.export:
            self._used[slot] = sample

    def _not_stored(self, slot: Slot) -> TrialError:
        numbers = [other.number for other in self._exported if other[:2] == slot[:2]]
        if slot.number < max([self.store.last_number(slot.key, slot.stream), *numbers]):
            # Skipping it would hide an error that counted against the verdict.
            return TrialError("transport", "this trial got no reply when the samples were drawn")
        return TrialError("missing", "--offline found no sample of this request")

    @cached_property
    def _exported(self) -> dict[Slot, Sample]:
        return read_samples(samples_path(self._case.path)) if self._read_exported else {}


def _spent(endpoint: Endpoint | None, value: Reply | Outcome) -> Spend:
    replies: Sequence[Reply] = [value] if isinstance(value, Reply) else value.replies
    return sum((Spend(1, r.usage, cost(endpoint, r.usage) if endpoint else None) for r in replies), Spend())
