"""A fixture of format 2 opens whole in every later release. Never edit the made-up chats in 2/."""

import json
from pathlib import Path

import pytest

from failfirst.conversation.fixture import encode_fixture, load_fixture

FOLDER = Path(__file__).parent / "2"


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_nothing_in_it_is_lost(agent):
    path = FOLDER / f"{agent}.json"
    fixture = load_fixture(path)
    assert (fixture.version, fixture.agent) == (2, agent)
    assert json.loads(encode_fixture(fixture)) == json.loads(path.read_text())
