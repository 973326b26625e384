"""Samples of release 0.1 replay offline, even where the test has become stricter since."""

import json
import shutil
from pathlib import Path

import pytest

PROJECT = Path(__file__).with_name("first_release")  # exported by release 0.1; the agent is a shell command
NAMES = ["companion", "pipe", "root"]


@pytest.fixture(autouse=True)
def project(cli, tmp_path):
    shutil.copytree(PROJECT, tmp_path, dirs_exist_ok=True)
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        path.chmod(0o644)


def run(cli, *options):
    tests = json.loads(cli("run", "--trials=1", "--json", *options).stdout)["tests"]
    assert [(test["name"], test["with_rule"]["passed"]) for test in tests] == [(name, 1) for name in NAMES]
    return [(test["reused"] > 0, "release 0.1" in str(test["warnings"])) for test in tests]


def test_they_replay_with_a_warning(cli):
    assert run(cli, "--offline") == [(True, True)] * len(NAMES)


@pytest.mark.sandbox
def test_a_run_draws_them_again_and_the_warning_goes(cli):
    assert run(cli, "--export") == [(False, False)] * len(NAMES)
    assert run(cli, "--offline") == [(True, False)] * len(NAMES)
