import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

CORPUS = Path(__file__).parents[2] / "shared" / "corpus"
PROGRAMS = Path(sys.executable).parent


def pytest_xdist_auto_num_workers(config):
    """A real model or agent needs all cores to itself."""
    return None if config.option.markexpr.startswith("not ") else 0


@pytest.fixture(autouse=True)
def scratch_environment(tmp_path_factory, monkeypatch):
    """No test sees the real home, a key or a base URL."""
    path = os.environ["PATH"]
    for name in set(os.environ) - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{PROGRAMS}{os.pathsep}{path}")
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("LANG", "C.UTF-8")


@pytest.fixture
def corpus():
    if not CORPUS.is_dir():
        pytest.skip("the corpus of public transcripts is not beside this checkout")
    return CORPUS


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs `failfirst ARGS` in this process, in tmp_path. Start-up time would dominate the suite."""
    from failfirst.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*args):
        argv = ["failfirst", *map(str, args)]
        monkeypatch.setattr(sys, "argv", argv)
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(argv, stop.value.code or 0, *capsys.readouterr())

    return run
