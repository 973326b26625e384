"""The executor that works on this machine."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from failfirst.conversation.replies import Reply
from failfirst.models.call import Call
from failfirst.models.client import Client
from failfirst.outcomes import Outcome
from failfirst.sampling.options import Options
from failfirst.trials.executor import Executor

if TYPE_CHECKING:
    from failfirst.trials.environment.job import EnvironmentFixture, EnvironmentJob
    from failfirst.trials.environment.pool import EnvironmentPool


@asynccontextmanager
async def on_this_machine(options: Options) -> AsyncIterator[Executor]:
    async with Client(options.calls_at_once) as client, AsyncExitStack() as stack:
        yield _LocalExecutor(options, client, stack)


class _LocalExecutor:
    def __init__(self, options: Options, client: Client, stack: AsyncExitStack) -> None:
        self._options, self._client, self._stack = options, client, stack
        self._places = asyncio.Semaphore(options.environments_at_once)
        self._environments: EnvironmentPool | None = None

    async def send(self, call: Call) -> Reply:
        return await self._client.send(call)

    async def attempt(self, fixture: EnvironmentFixture, job: EnvironmentJob) -> Outcome:
        if not self._environments:
            from failfirst.trials.environment.pool import EnvironmentPool  # most runs need no sandbox

            self._environments = EnvironmentPool(self._client, self._options.sandbox, self._options.keep)
            self._stack.push_async_exit(self._environments)
        async with self._places:
            return await self._environments.trial(fixture, job)
