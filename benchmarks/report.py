"""The report's size, build time and load time, for 200 made-up tests on a history of 5,000 messages.

Run it as `python -m benchmarks.report`; it needs Chromium. It exits with 1 if the page loads too slowly.
"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from failfirst.store.database import Store
from tests.support import stored
from tests.support.browser import chromium

TARGET_SECONDS = 3
TESTS, MESSAGES, TRIALS = 200, 5000, 40
REPEATS = 3


def fill(root: Path) -> None:
    """Each test has its own window of the history, and no two replies are the same."""
    chance = random.Random(0)
    prose = " ".join(chance.choices(["read", "the", "file", "a", "then", "change", "line\n"], k=50_000))

    def text(length: float) -> str:
        start = chance.randrange(1000)
        return prose[start : start + int(length)]

    tools = ["read", "exec", "edit", "spawn_agent"]
    history = stored.messages(
        MESSAGES, lambda _: text(chance.lognormvariate(6.5, 1.5)), lambda _: chance.choice(tools)
    )
    (root / "failfirst.yaml").touch()
    with closing(Store(root)) as store:
        tests = []
        for number in range(TESTS):
            older = number * (MESSAGES // TESTS - 1)
            arms = {
                "without_rule": [stored.failing(text(500)) for _ in range(TRIALS)],
                "with_rule": [stored.passing(text(500)) for _ in range(TRIALS)],
            }
            window = stored.window(store, history[older:], older)
            tests.append(stored.result(store, f"test-{number}", arms=arms, window=window))
            stored.add_search(store, tests[-1], {2**power: 0 for power in range(3, 13)})
        stored.add_run(store, *tests)


def timed(action) -> float:
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        fill(Path(folder))
        path = Path(folder, "report.html")
        command = [Path(sys.executable).with_name("failfirst"), "report", "-o", path]
        build = timed(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))
        page = browser.new_page()

        def load() -> None:
            page.goto(path.as_uri())
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

        loaded = timed(load)
        print(f"{path.stat().st_size / 1e6:.1f} MB, built in {build:.1f} s, loaded in {loaded:.1f} s")
    return int(loaded > TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
