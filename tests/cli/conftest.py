import pytest

from failfirst.models import pace
from tests.support.projects import obedient
from tests.support.standin import StandIn


@pytest.fixture
def server(cli, monkeypatch):
    """A stand-in that obeys the rule of tests/support/projects.py. Retries do not wait."""
    monkeypatch.setattr(pace, "FIRST_WAIT", 0)
    with StandIn(obedient) as server:
        yield server
