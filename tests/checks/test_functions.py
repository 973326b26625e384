"""`python:` checks, through the command."""

import json
import os
import subprocess

import pytest

from tests.support.environments import write_tree
from tests.support.standin import StandIn, call, in_turn, say

TEST = "rule: none\nmessage: Go.\nassertions: {python: ../checks.py:check}"


@pytest.fixture
def server():
    with StandIn(in_turn(say("yes"))) as server:
        yield server


def verdicts(output):
    return [test["with_rule"]["passed"] for test in json.loads(output)["tests"]]


def project(folder, server, files):
    write_tree(folder, {"failfirst.yaml": f"model: chat/m\nbase_url: {server.base_url()}", **files})


def test_each_test_has_its_own_helpers_and_asserts_hold_under_pythonoptimize(tmp_path, server):
    files = {"evals/checks.py": "from helpers.words import check"}
    for word in ("no", "yes"):
        files[f"evals/{word}/test.yaml"] = TEST
        files[f"evals/{word}/helpers/words.py"] = f"def check(reply):\n    assert reply.text == {word!r}"
    project(tmp_path, server, files)
    command = ["failfirst", "run", "--trials=1", "--json"]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONOPTIMIZE": "2"}, capture_output=True
    )
    assert verdicts(done.stdout) == [0, 1]


@pytest.mark.sandbox
def test_a_check_gets_paths_from_the_work_folder(tmp_path, server, cli):
    server.script = in_turn(call("bash", command="touch /project/a"), say("Done."))
    check = "def check(reply):\n    assert False, repr(reply.actions)"
    test = "rule: none\ntask: Go.\nenvironment: {}\nassertions: {python: checks.py:check}"
    project(tmp_path, server, {"evals/checks.py": check, "evals/test.yaml": test})
    assert "'a'" in cli("run", "--trials=1", "--json").stdout
