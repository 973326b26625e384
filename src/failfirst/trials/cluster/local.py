"""The cluster of `--scheduler local`, as a program: it prints its address, and ends when its stdin does."""

import math
import os
import sys
import tempfile

import dask.config
import distributed

_LOOPBACK = "127.0.0.1"


def serve(concurrency: int) -> None:
    workers = min(os.cpu_count() or 1, concurrency)
    with tempfile.TemporaryDirectory(prefix="failfirst-dask-") as folder:
        dask.config.set(
            {
                "temporary-directory": folder,
                "distributed.scheduler.http.routes": [],
                "distributed.worker.http.routes": [],
                "distributed.worker.profile.enabled": False,
            }
        )
        with distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=math.ceil(concurrency / workers),
            memory_limit=0,
            host=_LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},  # else port 8787
        ) as cluster:
            print(cluster.scheduler_address, flush=True)
            sys.stdin.read()


if __name__ == "__main__":
    serve(int(sys.argv[1]))
