"""Work that all trials of a run need, and that is done for the first of them."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from failfirst.errors import TrialError

T = TypeVar("T")


class Once(Generic[T]):
    """Remembers a result or a TrialError for each key, as long as the event loop lives."""

    def __init__(self) -> None:
        self._by_loop: WeakKeyDictionary[object, dict[Hashable, asyncio.Event | tuple[T] | str]]
        self._by_loop = WeakKeyDictionary()

    async def get(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        known = self._by_loop.setdefault(asyncio.get_running_loop(), {})
        while isinstance(state := known.get(key), asyncio.Event):
            await state.wait()
        if isinstance(state, str):
            raise TrialError("environment", state)
        if state:
            return state[0]
        known[key] = finished = asyncio.Event()
        try:
            known[key] = result = (await work(),)
            return result[0]
        except TrialError as error:
            known[key] = error.message
            raise
        finally:
            if known[key] is finished:  # it was cancelled, so the next caller takes over
                del known[key]
            finished.set()
