"""A trial's own overhead: create the sandbox, run one command, assert, tear down."""

import asyncio
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Bench, Row
from failfirst.suite.discover import load_test
from failfirst.trials.environment.job import environment_fixture, environment_job
from failfirst.trials.environment.pool import EnvironmentPool

TARGET_MS = 150
TRIALS = 50
FILES = 20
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


def sandbox(bench: Bench) -> Iterator[Row]:
    median = statistics.median(asyncio.run(measure(bench.folder("sandbox"))))
    yield Row("A sandbox trial's own overhead", f"{median:.0f} ms", f"{TARGET_MS} ms", median <= TARGET_MS)
