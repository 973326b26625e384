"""Trials through an agent's own program: what failfirst adds to the program's time."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.job import TURN, write_project
from benchmarks.measure import PROGRAMS, Bench, Row, need, ratio
from benchmarks.server import stand_in
from tests.support import agents

MODELS = {"claude": "claude-code/claude-sonnet-5", "codex": "codex/gpt-6.1-sol"}
# Stands in the program's place, and notes the wall and CPU time of each of its runs.
_METER = """#!{python} -IS
import os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: None)
started = time.perf_counter()
_, status, used = os.wait4(os.posix_spawn("{program}", sys.argv, os.environ), 0)
with open("{log}", "a") as file:
    print(time.perf_counter() - started, used.ru_utime + used.ru_stime, file=file)
os._exit(status != 0)
"""


def agent_folder(bench: Bench) -> Path:
    return Path(agents.KEPT).absolute() if agents.KEPT else bench.scratch / "agents"


def programs(bench: Bench) -> Iterator[Row]:
    count, installed = bench.size(100), agent_folder(bench)
    for command, model in MODELS.items():
        folder = bench.folder(f"programs-{command}")
        meter, log = folder / command, folder / "runs"
        program = installed / "node_modules" / ".bin" / command
        meter.write_text(_METER.format(python=sys.executable, program=program, log=log))
        meter.chmod(0o755)
        with stand_in() as server:
            _write_project(folder, server.url, model)
            run = ("failfirst", "run", "--json", "--no-control", "--concurrency", 1, "--trials", count)
            cost = bench.run(folder, *run, PATH=f"{folder}:{PROGRAMS}:{installed}/node/bin:/usr/bin:/bin")
            served = server.served()
        need(cost.json["tests"][0]["with_rule"]["passed"] == count, "every trial passes")
        need(served.calls == count and served.smallest > 390_000, f"{command} sends it all, not {served}")
        # The runs before the trials, which check the version and the guard, count as failfirst's.
        trials = [map(float, line.split()) for line in log.read_text().splitlines()[-count:]]
        wall, cpu = map(sum, zip(*trials, strict=True))
        for unit, ours, own in (("CPU", cost.cpu, cpu), ("wall time", cost.wall, wall)):
            work = f"{count} trials through `{command}`, {unit} a trial: against the program's own"
            yield ratio(work, f"{ours / count:.2f} s against {own / count:.2f}", ours / own, 1.2)


def _write_project(folder: Path, url: str, model: str) -> None:
    """Writes the usual job for that model, and a home in which both programs use the stand-in."""
    write_project(folder, url, [TURN])
    test = folder / "evals" / "test-0.yaml"
    claude = {"ANTHROPIC_BASE_URL": url.removesuffix("/v1"), "ANTHROPIC_API_KEY": "made-up"}
    files = {
        "failfirst.yaml": f"model: {model}\ntools: tools.json\n",
        "evals/test-0.yaml": test.read_text().partition("assertions")[0]
        + "assertions: {response_contains: Done}",
        "home/.claude/settings.json": json.dumps({"env": claude}),
        "home/.codex/auth.json": json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": "made-up"}),
        "home/.codex/config.toml": f'openai_base_url = "{url}"\n',
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
