import os
from pathlib import Path

import pytest

from tests.support import agents


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return agents.install(Path(agents.KEPT).absolute() if agents.KEPT else tmp_path_factory.mktemp("agents"))


@pytest.fixture
def on_path(installed, monkeypatch):
    """Ahead of any copy that this machine has."""
    monkeypatch.setenv("PATH", f"{installed}/node_modules/.bin:{installed}/node/bin:{os.environ['PATH']}")
