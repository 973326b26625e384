"""The way to a scheduler, or to a cluster that is started for one command."""

import asyncio
import logging
import math
import os
import tempfile
import warnings
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import dask.config
import distributed
from distributed.versions import VersionMismatchWarning

from failfirst.errors import RunStopped
from failfirst.trials.options import Options

TIMEOUT = 15.0  # seconds for an answer that takes no work
_LOOPBACK = "127.0.0.1"
_SILENT = logging.CRITICAL + 1
_LOCAL_SETTINGS: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


@asynccontextmanager
async def connect(options: Options) -> AsyncIterator[Any]:
    """Gives a Dask client."""
    # Dask tells of every lost connection with a traceback. Here each is a retry or one line.
    logging.getLogger("distributed").setLevel(_SILENT)
    warnings.filterwarnings("ignore", category=VersionMismatchWarning)
    async with AsyncExitStack() as stack:
        address = options.scheduler
        if address == "local":
            address = await stack.enter_async_context(_local_cluster(options.concurrency))
        try:
            client = distributed.Client(address, asynchronous=True, set_as_default=False, timeout=TIMEOUT)
            stack.push_async_callback(_close, client)
            await asyncio.wait_for(client, TIMEOUT)
        except Exception as error:  # whatever answers at a wrong port decides its type
            cause = "" if isinstance(error, OSError) else f" ({error})"
            raise RunStopped(
                f"no Dask scheduler answers at {address}{cause}; start `dask scheduler`, or check the address"
            ) from None
        yield client


async def _close(client: Any) -> None:
    with suppress(OSError):  # a scheduler that is gone needs no farewell
        await asyncio.wait_for(client.close(), 2)


@asynccontextmanager
async def _local_cluster(concurrency: int) -> AsyncIterator[str]:
    workers = min(os.cpu_count() or 1, concurrency)
    with (
        tempfile.TemporaryDirectory(prefix="failfirst-dask-") as folder,
        dask.config.set({**_LOCAL_SETTINGS, "temporary-directory": folder}),
    ):
        async with distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=math.ceil(concurrency / workers),
            memory_limit=0,
            host=_LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},  # else port 8787
            silence_logs=_SILENT,
            asynchronous=True,
        ) as cluster:
            yield cluster.scheduler_address
