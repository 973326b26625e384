import pytest

from failfirst.models import pace
from failfirst.models.client import Client
from tests.support.standin import StandIn


@pytest.fixture(autouse=True)
def instant_back_off(monkeypatch):
    monkeypatch.setattr(pace, "FIRST_WAIT", 0)


@pytest.fixture
def server():
    with StandIn() as server:
        yield server


@pytest.fixture
async def client():
    async with Client(8) as client:
        yield client
