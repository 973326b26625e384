"""Where new samples are made."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Protocol

from failfirst.errors import InputError
from failfirst.models.call import Call
from failfirst.models.client import Client
from failfirst.store.outcomes import Outcome, Reply
from failfirst.trials.options import Options

if TYPE_CHECKING:
    from failfirst.trials.environment.job import EnvironmentFixture, EnvironmentJob
    from failfirst.trials.environment.workshop import Workshop


class Executor(Protocol):
    async def send(self, call: Call) -> Reply:
        """Raises TrialError if this trial is spoiled, and RunStopped if every other would be too."""

    async def attempt(self, fixture: EnvironmentFixture, job: EnvironmentJob) -> Outcome:
        """One agent's trial in an environment."""


def open_executor(options: Options) -> AbstractAsyncContextManager[Executor]:
    if options.scheduler is None:
        return here(options)
    if not re.fullmatch(r"local|(tcp|tls)://[^\s/@]+:\d{1,5}", options.scheduler):
        raise InputError(f"--scheduler {options.scheduler}: give `local`, or an address like tcp://HOST:8786")
    try:
        from failfirst.trials.cluster.dispatch import on_cluster
    except ModuleNotFoundError as error:
        raise InputError(
            f"--scheduler needs Dask, and {error.name} is missing; install failfirst with its `dask` extra"
        ) from None
    return on_cluster(options)


@asynccontextmanager
async def here(options: Options) -> AsyncIterator[Executor]:
    async with Client(options.most_calls) as client, AsyncExitStack() as stack:
        yield _Here(options, client, stack)


class _Here:
    def __init__(self, options: Options, client: Client, stack: AsyncExitStack) -> None:
        self._options, self._client, self._stack = options, client, stack
        self._places = asyncio.Semaphore(options.most_environments)
        self._workshop: Workshop | None = None

    async def send(self, call: Call) -> Reply:
        return await self._client.send(call)

    async def attempt(self, fixture: EnvironmentFixture, job: EnvironmentJob) -> Outcome:
        if not self._workshop:
            from failfirst.trials.environment.workshop import Workshop  # most runs need no sandbox

            self._workshop = Workshop(self._client, self._options.sandbox, self._options.keep)
            self._stack.push_async_exit(self._workshop)
        async with self._places:
            return await self._workshop.trial(fixture, job)
