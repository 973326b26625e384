"""What every back end promises of whole trials. conftest.py says on which ones each test runs."""

import asyncio
import os
import signal
import socket
import subprocess
import sys

import pytest

from failfirst.sandbox import reuse
from failfirst.trials.environment.pool import EnvironmentPool
from tests.support.containers import containers_of
from tests.support.environments import (
    RULES,
    eventually,
    found,
    is_running,
    plan,
    run_test,
    write_test,
    write_tree,
)
from tests.support.standin import StandIn, call, in_turn, say

# An agent program that does what the model says, through the Messages API.
PROGRAM = """#!/usr/bin/env python3
import json, os, subprocess, sys, urllib.request
if "--version" in sys.argv:
    sys.exit(print("9.9.9"))
body = {"system": open("CLAUDE.md").read(), "messages": [{"role": "user", "content": input()}]}
body.update(max_tokens=99, tools=[{"name": "sh", "input_schema": {"type": "object"}}])
headers = {"anthropic-version": "2023-06-01", "content-type": "application/json"}
while True:
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    reply = json.load(urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)))
    if (use := reply["content"][-1])["type"] != "tool_use":
        break
    result = {"type": "tool_result", "tool_use_id": use["id"]}
    result["content"] = subprocess.getoutput(use["input"]["command"])
    body["messages"] += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
"""
SEED = """import sqlite3
sqlite3.connect("app.db").executescript("create table t (n); insert into t values (1), (2)")
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


async def test_services_and_each_kind_of_assertion_tell_right_from_wrong(tmp_path, backend):
    port = free_port()
    checks = {
        "file": {"file": "page", "equals": "hello"},
        "command": {"command": "grep -q hello page && test ! -e AGENTS.md"},
        "verifier": {"command": "bash verify"},
        "sql": {"sql": "select count(*) from t", "database": "sqlite:///app.db", "rows": [[2]]},
        "http": {"http": f"http://127.0.0.1:{port}/page", "contains": "hello"},
        "unchanged": {"unchanged": "verify"},
        "service": {"service": "web"},
    }
    server = f"echo $$ > pid; exec python3 -m http.server {port} --bind 127.0.0.1"
    environment = {
        "requires": ["python3 >= 3.8"],
        "setup": ["python3 seed.py"],
        "services": [{"name": "web", "command": server, "ready": {"port": port}}],
        "verifier_files": ["verify"],
    }
    write_tree(tmp_path, {"AGENTS.md": RULES})
    agent = (
        "if grep -q Ports AGENTS.md; then echo hello > page; else kill $(cat pid); rm app.db; : > verify; fi"
    )
    path = write_test(
        tmp_path,
        *({"promise": name, **check} for name, check in checks.items()),
        agent=agent,
        files={"seed.py": SEED, "verify": "test -e page"},
        environment=environment,
        rule="Ports",
    )
    async with EnvironmentPool(None, backend) as pool:
        right, wrong = await asyncio.gather(
            *(pool.trial(*plan(path, arm)) for arm in ("with_rule", "control"))
        )
    assert found(right) == {} and "+hello" in right.diff
    assert list(found(wrong)) == list(checks)


async def test_an_installed_repository_is_as_new_in_each_trial(tmp_path, backend, monkeypatch):
    monkeypatch.setattr(reuse, "WORTH_REUSING", 0)
    write_tree(tmp_path, {"AGENTS.md": RULES})
    environment = {"git": True, "install": "mkdir packages; echo 1 > packages/a", "requires": "git"}
    agent = "cat packages/a > done; git add -A; git commit -qm mine; echo 2 > packages/a; chmod 0 packages"
    checks = [{"command": "test $(git rev-list --count main) = 2"}, {"file": "done", "equals": "1"}]
    fixture, job = plan(write_test(tmp_path, *checks, agent=agent, environment=environment, rule="Ports"))
    async with EnvironmentPool(None, backend) as pool:
        assert [found(await pool.trial(fixture, job)) for _ in range(2)] == [{}, {}]


@pytest.mark.skipif(sys.platform == "win32", reason="its agent program is a script")
async def test_an_agent_program_reaches_its_model_and_not_the_key(tmp_path, backend, monkeypatch):
    write_tree(tmp_path, {"AGENTS.md": RULES, "bin/claude": PROGRAM})
    (tmp_path / "bin/claude").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", key := "made-up-key")
    with StandIn(in_turn(call("sh", command="env | tee done"), say("Done.")), key=key) as standin:
        model = {"model": "anthropic/stand-in", "base_url": standin.base_url("anthropic")}
        outcome = await run_test(
            write_test(tmp_path, runner="claude", rule="Ports", **model), sandbox=backend
        )
    assert found(outcome) == {} and len(outcome.replies) == 2
    assert "Never kill" in standin.requests[0].text
    assert "ANTHROPIC_BASE_URL" in outcome.diff and key not in outcome.diff


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_nothing_outlives_kill_9(tmp_path, backend):
    marker, temporary = f"sleeper-{tmp_path}", tmp_path / "temporary"
    temporary.mkdir()
    path = write_test(
        tmp_path,
        solution="setsid python3 -c 'import time; time.sleep(600)' $(cat marker) & sleep 600",
        files={"marker": marker},
    )
    variables = os.environ | {"TMPDIR": str(temporary)}
    command = ["failfirst", "check", path, "--sandbox", backend]
    with subprocess.Popen(command, env=variables, start_new_session=True) as process:
        try:
            assert eventually(lambda: is_running(marker))
            assert backend in ("bwrap", "none") or containers_of(backend)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    assert eventually(lambda: not is_running(marker) and not list(temporary.iterdir()))
    assert backend in ("bwrap", "none") or eventually(lambda: not containers_of(backend))
