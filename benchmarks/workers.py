"""One Dask worker against two, each with one place, and what the cluster adds to a call."""

import json
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.job import TURN, write_project
from benchmarks.measure import Bench, Cost, Row, need
from benchmarks.replay import RUN
from benchmarks.server import stand_in
from tests.support.cluster import Cluster

_BUSY_TEST = {
    "task": "Count.",
    "environment": {},
    "runner": {"command": "for ((n = 0; n < 200000; n++)); do :; done; touch done"},
    "assertions": {"end_state": [{"file": "done", "exists": True}]},
}


def workers(bench: Bench) -> Iterator[Row]:
    trials, calls = max(10, bench.size(20)), bench.size(1000)
    busy, replayed = bench.folder("workers-trials"), bench.folder("workers-calls")
    (busy / "failfirst.yaml").touch()
    (busy / "evals").mkdir()
    (busy / "evals/count.yaml").write_text(json.dumps(_BUSY_TEST))
    with stand_in() as server, Cluster(bench.folder("workers-cluster")) as cluster:
        write_project(replayed, server.url, [TURN])

        def run(folder: Path, count: int) -> Cost:
            flags = ("--fresh", "--no-control", "--trials", count, "--scheduler", cluster.address)
            cost = bench.run(folder, *RUN, *flags)
            need(cost.json["tests"][0]["with_rule"]["passed"] == count, "every trial passes")
            return cost

        def used() -> list[float]:
            return [sum(psutil.Process(p.pid).cpu_times()[:2]) for p in (cluster.scheduler, *cluster.workers)]

        walls = []
        for _ in range(2):
            cluster.add_worker(threads=1)
            cluster.wait()
            walls.append(run(busy, trials).wall)
        one, two = walls
        figures = f"{two:.1f} s against {one:.1f}: {one / two:.2f} times as fast"
        yield Row(f"{trials} CPU-bound sandbox trials: two workers against one", figures)

        before, caller, after = used(), run(replayed, calls).cpu, used()
        scheduler, *others = (end - start for start, end in zip(before, after, strict=True))
    shares = {"caller": caller, "scheduler": scheduler, "workers": sum(others)}
    figures = ", ".join(f"{who} {seconds / calls * 1000:.1f} ms" for who, seconds in shares.items())
    yield Row(f"{calls:,} calls through two workers, CPU a call", figures)
