"""A trial's own overhead: create the sandbox, run one command, assert, tear down.

Run it as `python benchmarks/sandbox.py`. It exits with 1 if the median misses the target.
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from failfirst.suite.discover import load_case
from failfirst.trials.environment.job import environment_fixture, environment_job
from failfirst.trials.environment.workshop import Workshop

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
    case = load_case(folder / "test.yaml")
    fixture = environment_fixture(case)
    job = environment_job(case, "with_rule", fixture)
    times = []
    async with Workshop(None) as workshop:
        await workshop.template(fixture)  # paid once a run
        for _ in range(TRIALS):
            started = time.perf_counter()
            outcome = await workshop.trial(fixture, job)
            times.append((time.perf_counter() - started) * 1000)
            assert outcome.status == "pass", outcome
    return sorted(times)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        times = asyncio.run(measure(Path(scratch)))
    median = statistics.median(times)
    print(f"{TRIALS} trials in turn, {FILES} files; {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    print(f"median {median:.0f} ms, fastest {times[0]:.0f}, slowest {times[-1]:.0f}; target {TARGET_MS}")
    sys.exit(median > TARGET_MS)
