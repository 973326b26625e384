"""One test's samples: reused where they may be, else drawn and stored as they arrive."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from failfirst.conversation.replies import Reply
from failfirst.errors import InputError, TrialError
from failfirst.files import shown
from failfirst.models.call import Call
from failfirst.models.meter import METER
from failfirst.models.prices import cost
from failfirst.models.request import Endpoint, Request
from failfirst.outcomes import Outcome
from failfirst.sampling.budget import guess_cost
from failfirst.sampling.context import SamplingContext
from failfirst.store.database import Sample, Slot
from failfirst.store.exported import read_samples, write_samples
from failfirst.store.results import Spend

T = TypeVar("T", Reply, Outcome)


class Draw(NamedTuple):
    """Which repeat of a request this is. Samples that choose a window have streams of their own."""

    stream: str
    number: int


@dataclass(frozen=True)
class Purchase:
    """What a new sample is paid for."""

    endpoint: Endpoint | None
    first_request: Request


class Sampler:
    def __init__(
        self, context: SamplingContext, root: Path, export_path: Path, *, read_exported: bool = True
    ) -> None:
        self.context, self.root = context, root
        self._export_path, self._read_exported = export_path, read_exported
        self.store = context.store(root)
        self.spend = Spend()
        self.redrawn = 0  # stored samples that were errors
        self._used: dict[Slot, Sample] = {}
        self._counted: set[Slot] = set()  # each removal of --ablate reads the same samples

    async def reply(
        self, call: Call, draw: Draw, usable: Callable[[Reply], bool] = lambda _: True
    ) -> tuple[Reply, float | None]:
        """Returns the reply and, if it is reused, when it was drawn. One that is not `usable` is redrawn."""
        send = partial(self.context.send, call)
        purchase = Purchase(call.endpoint, call.request)
        return await self.sample(Slot(call.key, *draw), Reply, send, usable, purchase)

    def export(self) -> None:
        if self.context.options.export and self._used:
            write_samples(self._export_path, self._used)

    async def sample(
        self,
        slot: Slot,
        kind: type[T],
        make: Callable[[], Awaitable[T]],
        usable: Callable[[T], bool],
        purchase: Purchase,
    ) -> tuple[T, float | None]:
        options, series = self.context.options, (self.root, slot.key, slot.stream)
        async with self.context.lock(slot):
            stale = options.fresh and series not in self.context.renewed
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
            value = await self._pay(slot.key, make, purchase)
            sample = Sample(time.time(), msgspec.json.encode(value))
            # Older samples go only now, so that --fresh against a server that is down loses nothing.
            self.store.add_sample(slot, sample, alone=options.fresh and series not in self.context.renewed)
            self.context.renewed.add(series)
            self._use(slot, sample)
            return self.store.decode(sample.body, kind), None  # as a later run will read it: JSON has no NaN

    def _recall(self, slot: Slot, kind: type[T]) -> tuple[T, Sample, Spend] | None:
        if sample := self.store.sample(slot):
            return self.store.decode(sample.body, kind), sample, Spend(reused=1, oldest=sample.drawn)
        if not (self.context.options.offline and (sample := self._exported.get(slot))):
            return None
        try:
            value = msgspec.json.decode(sample.body, type=kind)
        except msgspec.ValidationError as error:
            raise InputError(f"{shown(self._export_path)}: {error}; export it again") from None
        return value, sample, Spend(reused=1, exported=1, oldest=sample.drawn)

    async def _pay(self, key: str, make: Callable[[], Awaitable[T]], purchase: Purchase) -> T:
        if not (self.context.budget and purchase.endpoint):
            value = await make()
            self.spend += _spent(purchase.endpoint, value)
            return value
        async with self.context.budget.allow(
            key, guess_cost(purchase.endpoint, purchase.first_request)
        ) as bill:
            unmetered = METER.set(partial(self.context.budget.extend, bill, purchase.endpoint))
            try:
                value = await make()
            finally:
                METER.reset(unmetered)
            self.spend += (spent := _spent(purchase.endpoint, value))
            bill.dollars = bill.dollars if spent.cost is None else spent.cost
        return value

    def _use(self, slot: Slot, sample: Sample) -> None:
        self._counted.add(slot)
        if self.context.options.export:
            self._used[slot] = sample

    def _not_stored(self, slot: Slot) -> TrialError:
        numbers = [other.number for other in self._exported if other[:2] == slot[:2]]
        if slot.number < max([self.store.last_number(slot.key, slot.stream), *numbers]):
            # Skipping it would hide an error that counted against the verdict.
            return TrialError("transport", "this trial got no reply when the samples were drawn")
        return TrialError("missing", "--offline found no sample of this request")

    @cached_property
    def _exported(self) -> dict[Slot, Sample]:
        return read_samples(self._export_path) if self._read_exported else {}


def _spent(endpoint: Endpoint | None, value: Reply | Outcome) -> Spend:
    replies: Sequence[Reply] = [value] if isinstance(value, Reply) else value.replies
    return sum((Spend(1, r.usage, cost(endpoint, r.usage) if endpoint else None) for r in replies), Spend())
