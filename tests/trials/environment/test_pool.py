import asyncio
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from failfirst.errors import InputError
from failfirst.sandbox.access import INSIDE
from failfirst.sandbox.scratch import scratch_folder
from failfirst.trials.environment.pool import EnvironmentPool
from tests.support.environments import (
    DONE,
    SERVER,
    eventually,
    found,
    is_running,
    plan,
    run_test,
    trial,
    write_test,
)

pytestmark = pytest.mark.sandbox

ROOT = Path(__file__).parents[3]


@pytest.fixture
def temporary(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


async def test_trials_share_one_setup_and_nothing_else(tmp_path, temporary):
    environment = {
        "requires": ["python3 >= 3.8, < 4", "bash"],
        "setup": ["echo $RANDOM$RANDOM > seed"],
        "services": [{"name": "web", "command": SERVER, "ready": {"port": 8080}}],
    }
    agent = 'cat seed >> log; echo "$FAILFIRST_TASK" >> log; cat >> log; pgrep -cf http[.]server >> log'
    check = {"file": "log", "matches": r"^\d+\nDo it.\nDo it.1\n$"}
    fixture, job = plan(write_test(tmp_path, check, agent=agent, environment=environment))
    async with EnvironmentPool(None) as pool:
        outcomes = await asyncio.gather(*(pool.trial(fixture, job) for _ in range(3)))
    assert [found(outcome) for outcome in outcomes] == [{}] * 3
    assert len({outcome.diff for outcome in outcomes}) == 1 and "+Do it." in outcomes[0].diff
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(
    ("check", "keys", "cause"),
    [
        (DONE, {"environment": {"requires": ["python3 >= 99"]}}, "but found 3."),
        (DONE, {"environment": {"requires": ["no-such-tool"]}}, "there is no no-such-tool"),
        (DONE, {"environment": {"setup": ["echo oops; exit 4"]}}, "exit code 4: oops"),
        (
            DONE,
            {"environment": {"services": [{"name": "a", "command": "exit 1", "ready": {"port": 1}}]}},
            "did not start",
        ),
        (
            DONE,
            {
                "environment": {
                    "services": [{"name": "a", "command": "sleep 9", "ready": {"port": 1, "timeout": 0.1}}]
                }
            },
            "not ready",
        ),
        ({"service": "a"}, {"environment": {"services": [{"name": "a", "command": "true"}]}}, "foreground"),
        (DONE, {"environment": {"verifier_files": ["tets"]}}, "names nothing"),
        (DONE, {"agent": "no-such-agent"}, "could not run"),
        ({"command": "no-such-tool | cat; false"}, {}, "cannot run"),
        ({"unchanged": "misspelt"}, {}, "matches nothing"),
    ],
)
async def test_what_is_not_the_agents_doing_is_an_error(tmp_path, check, keys, cause):
    outcome = await trial(tmp_path, check, **keys)
    assert (outcome.status, outcome.error_kind) == ("error", "environment")
    assert cause in outcome.error


async def test_running_out_of_time_is_a_failure_and_an_exit_code_is_not(tmp_path):
    late = await trial(tmp_path, agent="touch done; sleep 60", environment={"timeout": 0.5})
    assert list(found(late)) == ["The agent finishes in time"]
    assert found(await trial(tmp_path, agent="touch done; exit 1")) == {}


async def test_keep_leaves_only_a_failed_trial(tmp_path, temporary):
    assert not (await run_test(write_test(tmp_path, agent="touch done"), keep=True)).kept
    kept = Path((await run_test(write_test(tmp_path, agent="touch other"), keep=True)).kept)
    assert (kept / "other").exists() and list(temporary.iterdir()) == [kept.parent]


async def test_no_sandbox_is_never_chosen_silently(tmp_path, monkeypatch):
    path = write_test(tmp_path, agent="touch done")
    monkeypatch.setattr("shutil.which", lambda name: None)
    with pytest.raises(InputError, match="--sandbox none"):
        await run_test(path)
    assert found(await run_test(path, sandbox="none")) == {}


async def test_without_a_sandbox_trials_take_turns(tmp_path):
    agent = f"mkdir {tmp_path}/shared && sleep 0.2 && rmdir {tmp_path}/shared && touch done"
    fixture, job = plan(write_test(tmp_path, agent=agent))
    async with EnvironmentPool(None, "none") as pool:
        outcomes = await asyncio.gather(pool.trial(fixture, job), pool.trial(fixture, job))
    assert [found(outcome) for outcome in outcomes] == [{}, {}]


def test_nothing_outlives_an_interrupted_run(tmp_path, temporary):
    marker = f"sleeper-{tmp_path}"
    path = write_test(tmp_path, solution=f"setsid bash -c 'exec -a {marker} sleep 60' & sleep 60")
    command = ["failfirst", "check", path]
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE) as process:
        try:
            assert eventually(lambda: is_running(marker))
        finally:
            os.killpg(process.pid, signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert eventually(lambda: not is_running(marker) and not list(temporary.iterdir()))


async def test_stale_folders_are_swept_and_live_ones_are_not(temporary):
    async with scratch_folder() as live:
        (temporary / "failfirst-run-stale/work").mkdir(parents=True)
        for folder in temporary.iterdir():
            os.utime(folder, (0, 0))
        async with scratch_folder() as second:
            assert set(temporary.iterdir()) == {live, second}


AS_NOBODY = """
import asyncio, os, pathlib, sys, tempfile
from tests.support.environments import EnvironmentPool, found, plan

async def main(fixture, job):
    async with EnvironmentPool(None) as pool:
        return found(await pool.trial(fixture, job))

planned = plan(pathlib.Path(sys.argv[1]))
if os.getuid() == 0:
    asyncio.run(main(*planned))  # imports the rest of Python, which may lie in root's home
    os.chown(tempfile.gettempdir(), 65534, 65534)
    os.setgroups([]), os.setgid(65534), os.setuid(65534)
print(asyncio.run(main(*planned)))
"""


def test_an_ordinary_user_is_not_fooled_or_littered_by_locked_folders(tmp_path):
    if os.getuid() == 0 and not all(folder.stat().st_mode & 1 for folder in INSIDE.parents):
        pytest.skip("no other user can read this checkout")
    checks = [{"promise": "hidden", "file": "**/*.py", "not_contains": "old"}, {"file": "t/a", "equals": "x"}]
    path = write_test(
        tmp_path,
        *checks,
        agent="echo y > t/a; chmod 0 src",
        files={"a.py": "new", "src/b.py": "old", "t/a": "x"},
        environment={"setup": ["true"], "verifier_files": ["t"]},
    )
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"TMPDIR": folder}
        output = subprocess.check_output([sys.executable, "-c", AS_NOBODY, path], cwd=ROOT, env=variables)
        assert output == b"{'hidden': 'an unreadable folder'}\n"
        assert not list(Path(folder).iterdir())
