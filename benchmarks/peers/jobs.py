"""How each peer is started, and how it is given the job that request.json holds."""

import json
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

from benchmarks.job import CONCURRENCY
from benchmarks.measure import Bench, Cost, need
from benchmarks.peers.install import folder_of

_HERE = Path(__file__).parent
_QUIET = ["PROMPTFOO_DISABLE_TELEMETRY=1", "PROMPTFOO_DISABLE_UPDATE=1"]
_ASSERTION = "output.map(call => call.function.name).join() === 'spawn_agent'"


def start_up(bench: Bench, peer: str) -> list[object]:
    """Its `--help`; pydantic-evals has no program, so there it is the import alone."""
    if peer == "pydantic-evals":
        return [*_program(bench, peer, "python"), "-c", "import pydantic_evals"]
    return [*_program(bench, peer, peer.lower()), "--help"]


def run_job(bench: Bench, peer: str, folder: Path, url: str, calls: int) -> Cost:
    if peer == "promptfoo":
        _write_promptfoo(folder, url)
        flags = ["--repeat", calls, "--max-concurrency", CONCURRENCY, "--no-cache", "--no-table"]
        cost = bench.run(folder, *_program(bench, peer, peer), "eval", *flags, "--no-progress-bar")
        # After a large job it exits before its summary is printed, so its database is asked.
        with closing(sqlite3.connect(folder / "home/.promptfoo/promptfoo.db")) as results:
            [(passed,)] = results.execute("SELECT count(*) FROM eval_results WHERE success")
    else:
        script = {"bare": "bare.py", "Inspect": "with_inspect.py", "pydantic-evals": "with_pydantic.py"}[peer]
        python = ["python"] if peer == "bare" else _program(bench, peer, "python")
        cost = bench.run(folder, *python, _HERE / script, url, calls, CONCURRENCY)
        passed = int(cost.output.split()[-1])
    need(passed == calls, f"{peer} passes {calls}: {cost.output[-500:]}")
    return cost


def _program(bench: Bench, peer: str, name: str) -> list[object]:
    need([name for _, name in socket.if_nameindex()] == ["lo"], "a peer has no network but loopback")
    programs = folder_of(bench.scratch, peer) / "bin"
    return ["env", *_QUIET, programs / "node", programs / name] if peer == "promptfoo" else [programs / name]


def _write_promptfoo(folder: Path, url: str) -> None:
    request = json.loads((folder / "request.json").read_text())
    (folder / "prompt.json").write_text(json.dumps(request["messages"]))
    provider = {"apiBaseUrl": url, "apiKey": "none", "tools": request["tools"]}
    settings = {
        "prompts": ["file://prompt.json"],
        "providers": [{"id": "openai:chat:stand-in", "config": provider}],
        "tests": [{"assert": [{"type": "javascript", "value": _ASSERTION}]}],
    }
    (folder / "promptfooconfig.json").write_text(json.dumps(settings))
