"""What the trials of one command share: the stores, the executor and the budget."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from failfirst.store.database import Slot, Store
from failfirst.trials.budget import Budget
from failfirst.trials.executor import Executor, open_executor
from failfirst.trials.options import Options

T = TypeVar("T")


@dataclass
class Lab:
    options: Options
    executor: Executor
    budget: Budget | None
    store: Callable[[Path], Store]  # of the project with that root
    renewed: set[tuple[Path, str, str]] = field(default_factory=set)  # by --fresh, in this command
    _locks: WeakValueDictionary[Slot, asyncio.Lock] = field(default_factory=WeakValueDictionary)
    _sent: dict[str, asyncio.Event] = field(default_factory=dict)

    def lock(self, slot: Slot) -> asyncio.Lock:
        """Two tests may send the same request. The second waits, and finds the sample stored."""
        return self._locks.setdefault(slot, asyncio.Lock())

    @asynccontextmanager
    async def first_alone(self, key: str) -> AsyncIterator[None]:
        """Repeats of a request wait for the first, which fills the provider's prompt cache."""
        if key in self._sent:
            await self._sent[key].wait()
        sent = self._sent.setdefault(key, asyncio.Event())
        try:
            yield
        finally:
            sent.set()


@asynccontextmanager
async def open_lab(options: Options) -> AsyncIterator[Lab]:
    stores: dict[Path, Store] = {}
    with ExitStack() as stack:

        def store(root: Path) -> Store:
            if root not in stores:
                stores[root] = stack.enter_context(closing(Store(root)))
            return stores[root]

        async with open_executor(options) as executor:
            yield Lab(
                options, executor, None if options.max_cost is None else Budget(options.max_cost), store
            )


async def together(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but when one job raises, the others have ended before its error goes on."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    except asyncio.CancelledError:  # which `gather` has passed on; a second would cut their clean-up short
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
    except Exception:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
