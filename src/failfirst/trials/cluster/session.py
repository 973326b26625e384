"""What runs on a worker: one local executor for each caller, for as long as that caller holds its lease.

A lease is a piece of data that the caller put on the worker. Dask deletes it when the caller lets go, ends or
is killed, and the session then stops its trials and clears its folders.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError
from contextlib import AsyncExitStack
from typing import Any

import distributed
from msgspec.structs import replace

from failfirst.conversation.replies import Reply
from failfirst.errors import FailfirstError, TrialError
from failfirst.models.call import Call
from failfirst.models.request import Endpoint, Request
from failfirst.outcomes import Outcome
from failfirst.sampling.options import Options
from failfirst.trials.environment.job import EnvironmentFixture, EnvironmentJob
from failfirst.trials.executor import Executor
from failfirst.trials.local import on_this_machine

# Errors are returned, since Dask logs the arguments of a task that raises. None: the work was broken off.
Answer = Reply | Outcome | TrialError | FailfirstError | None
Work = Callable[["_Session"], Awaitable[Reply | Outcome]]

_POLL_SECONDS = 0.25  # seconds between looks at the lease
_sessions: dict[str, "_Session"] = {}


def send(lease: str, history: Request, name: str, endpoint: Endpoint, rest: Request) -> Answer:
    """Sends one model call from this worker. `name` is the same for all repeats of that call."""
    distributed.secede()  # waiting for a model needs none of the worker's places
    call = Call(endpoint, replace(rest, messages=history.messages, tools=history.tools))
    return _serve(lease, lambda session: session.executor.send(session.known(name, call)))


def attempt(lease: str, fixture: EnvironmentFixture, job: EnvironmentJob) -> Answer:
    return _serve(lease, lambda session: session.executor.attempt(fixture, job))


def _serve(lease: str, work: Work) -> Answer:
    worker: Any = distributed.get_worker()

    async def on_loop() -> Answer:
        if lease not in worker.data:
            return None
        if lease not in _sessions:
            _sessions[lease] = _Session(worker, lease)
        return await _sessions[lease].do(work)

    try:
        answer = asyncio.run_coroutine_threadsafe(on_loop(), worker.loop.asyncio_loop).result()
    except CancelledError:
        return None
    except (TrialError, FailfirstError) as error:
        answer = error.with_traceback(None)
    # What shuts a worker down may have killed the agent first, and that is not the agent's failure.
    return None if worker.status in (distributed.Status.closing, distributed.Status.closed) else answer


class _Session:
    executor: Executor

    def __init__(self, worker: Any, lease: str) -> None:
        self._stack = AsyncExitStack()
        options: Options = worker.data[lease]
        self._opening = asyncio.create_task(self._stack.enter_async_context(on_this_machine(options)))
        self._calls: dict[str, Call] = {}
        self._most_kept_calls = 2 * options.calls_at_once  # both arms of every open test
        self._running: set[asyncio.Task[Any]] = set()
        self._keeper = asyncio.create_task(self._keep(worker, lease))

    async def do(self, work: Work) -> Reply | Outcome:
        task = asyncio.current_task()
        assert task
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        self.executor = await self._opening
        return await work(self)

    def known(self, name: str, call: Call) -> Call:
        """Returns the call as it was last sent under that name, so that it is not encoded again."""
        self._calls[name] = call = self._calls.pop(name, call)
        if len(self._calls) > self._most_kept_calls:
            del self._calls[next(iter(self._calls))]
        return call

    async def _keep(self, worker: Any, lease: str) -> None:
        async with self._stack:
            while lease in worker.data:
                await asyncio.sleep(_POLL_SECONDS)
            del _sessions[lease]
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)
