"""What all the samplers of one command share: the options, the budget and the projects' stores."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from weakref import WeakValueDictionary

from failfirst.conversation.replies import Reply
from failfirst.models.call import Call
from failfirst.sampling.budget import Budget
from failfirst.sampling.options import Options
from failfirst.store.database import Slot, Store


class SamplingContext:
    def __init__(self, options: Options, send: Callable[[Call], Awaitable[Reply]]) -> None:
        self.options = options
        self.budget = Budget(options.max_cost, options.max_calls) if options.has_limit else None
        self.renewed: set[tuple[Path, str, str]] = set()  # the series that --fresh has begun anew
        self.unreachable_judges: dict[str, str] = {}  # why each cannot be used
        self._send = send
        self._stores: dict[Path, Store] = {}
        self._locks: WeakValueDictionary[Slot, asyncio.Lock] = WeakValueDictionary()
        self._sent: dict[str, asyncio.Event] = {}

    def close(self) -> None:
        for store in self._stores.values():
            store.close()

    def store(self, root: Path) -> Store:
        """Returns the store of the project with that root."""
        if root not in self._stores:
            self._stores[root] = Store(root)
        return self._stores[root]

    def lock(self, slot: Slot) -> asyncio.Lock:
        """Returns the slot's lock. If two tests send the same request, the second finds the sample stored."""
        return self._locks.setdefault(slot, asyncio.Lock())

    async def send(self, call: Call, series: str) -> Reply:
        """Sends the call. Those of one series wait for the first, which fills the prompt cache."""
        if series in self._sent:
            await self._sent[series].wait()
        sent = self._sent.setdefault(series, asyncio.Event())
        try:
            return await self._send(call)
        finally:
            sent.set()
