"""Installed folders that trials share through an overlay. Each must act as a copy does."""

import asyncio
import subprocess
from pathlib import Path

import pytest

from failfirst.sandbox import overlay, reuse
from failfirst.sandbox.tree import Tree
from failfirst.trials.environment import sharing
from failfirst.trials.environment.pool import EnvironmentPool
from tests.support.environments import RULES, found, plan, trial, write_test, write_tree

pytestmark = pytest.mark.sandbox
INSTALL = {"install": "mkdir -p deps/a deps/b; for n in a/1 a/2 a/3 b/1; do echo old > deps/$n; done"}
IS_SHARED = 'test "$(stat -f -c %T .)" = overlayfs'
VANDAL = """
echo new > deps/a/1; chmod +x deps/a/2; ln deps/a/3 x && echo more >> x; mv deps/b deps/c; touch deps/new
rm top; mv src lib; mkdir src; chmod 0 deps/c; chmod 500 .
"""


@pytest.fixture(autouse=True)
def small_folders_are_shared(monkeypatch, tmp_path):
    for name in "luwm":
        (tmp_path / "probe" / name).mkdir(parents=True)
    mount = "unshare -Urm mount -t overlay -o userxattr,lowerdir=l,upperdir=u,workdir=w overlay m"
    if subprocess.run(mount, shell=True, cwd=tmp_path / "probe", check=False).returncode:
        pytest.skip("this machine has no overlays for ordinary users")
    monkeypatch.setattr(sharing, "WORTH_SHARING", 3)


def stored():
    cache = Tree(Path.home() / ".cache/failfirst/installs")
    return {path: cache.describe(path) for path in cache.entries}


@pytest.mark.parametrize("worth_reusing", [0, 1000])
async def test_a_write_reaches_no_other_trial_and_nothing_stored(tmp_path, monkeypatch, worth_reusing):
    monkeypatch.setattr(reuse, "WORTH_REUSING", worth_reusing)
    keys = {"files": {"top": "", "src/a": ""}, "environment": INSTALL}
    look = f"{IS_SHARED} && (find . -printf '%p %y %m\\n' | sort; grep -r . deps | sort) > ~/s; cp ~/s ."
    vandal = plan(write_test(tmp_path, agent=f"{VANDAL} sleep 1", **keys))
    witness = plan(write_test(tmp_path, agent=look, **keys))
    slow_witness = plan(write_test(tmp_path, agent=f"sleep 0.5; {look}", **keys))
    async with EnvironmentPool(None) as pool:
        first, before = await pool.trial(*witness), stored()
        damage, beside = await asyncio.gather(pool.trial(*vandal), pool.trial(*slow_witness))
        later = await asyncio.gather(pool.trial(*witness), pool.trial(*witness))
    assert "+deps/a/3:old" in first.diff and "+more" in damage.diff
    assert [each.diff for each in (beside, *later)] == [first.diff] * 3
    assert stored() == before


@pytest.mark.parametrize(
    "agent",
    [VANDAL, "rm -r deps", "rm -r deps; mkdir -p deps/a", "mv deps old; ln -s old deps", "git mv src lib"],
)
async def test_checks_and_the_diff_are_those_of_a_copy(tmp_path, monkeypatch, agent):
    checks = [
        *({"unchanged": name} for name in ("deps", "deps/a/2", "src")),
        {"file": "deps/a/1", "equals": "old"},
        {"file": "deps/b/1", "exists": True},
        {"command": "cat deps/a/3 src/a; git status --short; false"},
    ]
    keys = {"files": {"top": "", "src/a": ""}, "environment": INSTALL | {"git": True}, "agent": agent}
    shared = await trial(tmp_path, *checks, {"command": IS_SHARED}, **keys)
    monkeypatch.setattr(sharing, "WORTH_SHARING", 1000)
    copied = await trial(tmp_path, *checks, **keys)
    assert len(copied.broken) > 1
    assert (shared.broken, shared.diff) == (copied.broken, copied.diff)


@pytest.mark.parametrize(("verifier", "first"), [("tests", IS_SHARED), ("deps", "true"), (".", "true")])
async def test_verifier_files_are_put_back_and_rules_are_hidden(tmp_path, verifier, first):
    write_tree(tmp_path, {"AGENTS.md": RULES})
    names = {"tests": "tests/a", "deps": "deps/a/1", ".": "tests/a deps/a/1"}[verifier]
    check = {"command": f"{first} && test ! -e AGENTS.md && test $(cat {names} | sort -u) = old"}
    agent = "test -e AGENTS.md && echo new | tee tests/a deps/a/1"
    keys = {"files": {"tests/a": "old\n"}, "environment": INSTALL | {"verifier_files": [verifier]}}
    outcome = await trial(tmp_path, check, agent=agent, rule="Ports", **keys)
    assert found(outcome) == {} and "+new" in outcome.diff


async def test_a_kept_work_folder_is_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    agent = f"{IS_SHARED} && rm -r top deps/b && echo new >> deps/a/1"
    planned = plan(write_test(tmp_path / "project", agent=agent, files={"top": ""}, environment=INSTALL))
    async with EnvironmentPool(None, keep=True) as pool:
        kept = Tree(Path((await pool.trial(*planned)).kept))
    assert [path for path in kept.entries if path != "AGENTS.md"] == [
        *("", "deps", "deps/a", "deps/a/1", "deps/a/2", "deps/a/3")
    ]
    assert kept.read("deps/a/1", 99) == b"old\nnew\n"


async def test_where_no_overlay_can_be_mounted_the_folders_are_copied(tmp_path, monkeypatch):
    monkeypatch.setattr(overlay, "_MOUNT", "echo mount: permission denied >&2; exit 32")
    assert found(await trial(tmp_path, {"file": "deps/a/1", "equals": "old"}, environment=INSTALL)) == {}
