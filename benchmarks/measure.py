"""Runs a command as a user would, and says what it cost."""

import json
import os
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

PROGRAMS = Path(sys.executable).parent
REPEATS = 7
# A child's peak memory starts at its parent's, so the parent is a process as small as Python can be.
_METER = """
import os, sys, time
started = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds, with those of the children that it waited for
    memory: float  # peak MiB
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output)


class Row(NamedTuple):
    work: str
    measured: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        met = {True: "yes", False: "**no**", None: ""}[self.met]
        return f"| {self.work} | {self.measured} | {self.target} | {met} |"


HEADING = "| Work | Measured | Target | Met |\n|---|---|---|---|"


def ratio(work: str, figures: str, times: float, most: float) -> Row:
    return Row(work, f"{figures}: {times:.2f}x", f"{most:g}x", times <= most)


def share(work: str, figures: str, ours: float, theirs: float, part: int) -> Row:
    return Row(work, f"{figures}: 1/{theirs / ours:.1f}", f"1/{part}", ours * part <= theirs)


@dataclass
class Bench:
    scratch: Path
    shrink: int = 1
    peers: list[str] = field(default_factory=list)

    def size(self, full: int) -> int:
        return max(1, full // self.shrink)

    def folder(self, name: str) -> Path:
        """A new, empty one."""
        folder = self.scratch / "work" / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder

    def run(self, folder: Path, *command: object, codes: tuple[int, ...] = (0,), **variables: str) -> Cost:
        """In `folder`, which also holds its home, and with none of the caller's environment."""
        (home := folder / "home").mkdir(exist_ok=True)
        own = {"HOME": str(home), "PATH": f"{PROGRAMS}:{os.defpath}", "LANG": "C.UTF-8"}
        done = subprocess.run(
            [sys.executable, "-IS", "-c", _METER, folder / "cost", *map(str, command)],
            cwd=folder,
            env=own | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode not in codes:
            ending = f"{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
            raise RuntimeError(f"{' '.join(map(str, command))} gave {done.returncode} in {folder}:\n{ending}")
        wall, cpu, memory = map(float, (folder / "cost").read_text().split())
        return Cost(wall, cpu, memory, done.stdout)

    def compare(self, folder: Path, *commands: list[object], repeats: int = REPEATS) -> list[Cost]:
        """Each command's medians. They take turns, so that a busy moment hits all alike."""
        rounds = [[self.run(folder, *command) for command in commands] for _ in range(repeats)]
        return [median(list(costs)) for costs in zip(*rounds, strict=True)]


def median(costs: list[Cost]) -> Cost:
    wall, cpu, memory = (statistics.median(cost[column] for cost in costs) for column in range(3))
    return Cost(wall, cpu, memory, costs[-1].output)


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def need(condition: object, claim: str) -> None:
    """A figure counts only if the work was done."""
    if not condition:
        raise RuntimeError(f"the benchmark expected that {claim}")
