"""A trial's own overhead: create the sandbox, run one command, assert, tear down, and copy its files."""

import asyncio
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Bench, Row
from failfirst.sandbox.reuse import WorkFolders
from failfirst.sandbox.scratch import remove
from failfirst.sandbox.tree import Tree
from failfirst.suite.discover import load_test
from failfirst.trials.environment.job import environment_fixture, environment_job
from failfirst.trials.environment.pool import EnvironmentPool

TARGET_MS = 150
TRIALS = 50
FILES = 20
INSTALLED_FILES, PER_PACKAGE = 50_000, 10
COPIES = 6
TEST = """
task: Make the file.
environment: {files: ./files}
runner: {command: echo yes > done}
assertions:
  end_state:
    - {file: done, equals: "yes"}
    - {command: test -s done}
    - {unchanged: 0.txt}
"""


async def measure(folder: Path) -> list[float]:
    (folder / "files").mkdir()
    for number in range(FILES):
        (folder / "files" / f"{number}.txt").write_text("a line of text\n" * 100)
    (folder / "failfirst.yaml").touch()
    (folder / "test.yaml").write_text(TEST)
    case = load_test(folder / "test.yaml")
    fixture = environment_fixture(case)
    job = environment_job(case, "with_rule", fixture)
    times = []
    async with EnvironmentPool(None) as pool:
        await pool.template(fixture)  # paid once a run
        for _ in range(TRIALS):
            started = time.perf_counter()
            outcome = await pool.trial(fixture, job)
            times.append((time.perf_counter() - started) * 1000)
            assert outcome.status == "pass", outcome
    return sorted(times)


async def measure_copies(folder: Path, count: int) -> list[float]:
    """Returns the CPU seconds for each trial's work folder. Each trial changes 100 installed files."""
    names = [f"node_modules/{number // PER_PACKAGE}/{number}.js" for number in range(count)]
    for name in names:
        (folder / "template" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "template" / name).write_text("a line of text\n" * 100)
    work_folders, work = WorkFolders(Tree(folder / "template"), folder), folder / "work"
    times = []
    for _ in range(COPIES):
        started = time.process_time()
        async with work_folders.at(work):
            times.append(time.process_time() - started)
            for name in names[:: max(1, count // 100)]:
                assert (work / name).read_text().startswith("a line")
                (work / name).write_text("changed")
        remove(work)  # one that is too small to be used again
    return times


def sandbox(bench: Bench) -> Iterator[Row]:
    median = statistics.median(asyncio.run(measure(bench.folder("sandbox"))))
    yield Row("A sandbox trial's own overhead", f"{median:.0f} ms", f"{TARGET_MS} ms", median <= TARGET_MS)
    count = bench.size(INSTALLED_FILES)
    first, *later = asyncio.run(measure_copies(bench.folder("copies"), count))
    work, each = f"A trial's work folder with {count:,} installed files, CPU", statistics.median(later)
    yield Row(f"{work}: a new copy", f"{first:.2f} s", "1 s", first <= 1)
    yield Row(f"{work}: a copy that is used again", f"{each:.2f} s", "1 s", each <= 1)
