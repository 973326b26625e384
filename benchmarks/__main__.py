"""Installs the peers, then measures in a network namespace that has nothing but loopback."""

import argparse
import os
import platform
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import cost, programs, reading, replay, sandbox, scanning, workers
from benchmarks.measure import HEADING, Bench
from benchmarks.peers.install import PACKAGES, SCANNERS, install
from tests.support import agents

ROWS = {
    row.__name__: row
    for row in (
        *(replay.calls, replay.start, replay.pool, replay.verdict),
        *(cost.dollars, cost.ablate, cost.store),
        *(reading.transcript, reading.database, reading.chats, scanning.scan),
        *(replay.growth, programs.programs, sandbox.sandbox, workers.workers),
    )
}
_OFFLINE = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description="Exits with 1 if a target is missed."
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; default: all")
    add("--scratch", type=Path, default=Path(tempfile.gettempdir(), "failfirst-bench"), help="needs 5 GB")
    add("--peers", nargs="*", choices=PACKAGES, default=list(PACKAGES), help="default: all; may be empty")
    add("--shrink", type=int, default=1, choices=(1, 2, 5, 10, 20), help="divide the work, for a quick look")
    add("--inside", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if unknown := set(given.rows) - set(ROWS):
        parser.error(f"no row {', '.join(unknown)}; choose from {', '.join(ROWS)}")
    rows = given.rows or list(ROWS)
    peers = [
        peer for peer in given.peers if set(rows) & ({"scan"} if peer in SCANNERS else {"calls", "start"})
    ]
    bench = Bench(given.scratch.resolve(), given.shrink, peers)
    if not given.inside:
        for peer in bench.peers:
            install(bench.scratch, peer)
        if "programs" in rows:
            agents.install(programs.agent_folder(bench))
        os.execvp("bwrap", [*_OFFLINE, sys.executable, "-m", "benchmarks", "--inside", *sys.argv[1:]])

    load, started, missed = os.getloadavg()[0], time.monotonic(), False
    print(HEADING)
    for name in rows:
        for row in ROWS[name](bench):
            print(row, flush=True)
            missed |= row.met is False
    print(
        f"\n{platform.system()} {platform.machine()}, {os.cpu_count()} cores, load {load:.1f} at the start; "
        f"Python {platform.python_version()}; {(time.monotonic() - started) / 60:.1f} minutes."
    )
    return missed


if __name__ == "__main__":
    sys.exit(main())
