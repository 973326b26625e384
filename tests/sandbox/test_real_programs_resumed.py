"""Claude Code and Codex go on with a chat in real containers. The stand-in plays the model."""

import pytest

from tests.agents.conftest import installed, on_path  # noqa: F401
from tests.agents.test_resumed import MODELS, run
from tests.sandbox.test_real_programs import NODE_IMAGE, node_image  # noqa: F401
from tests.support.resumed import logs_if_told
from tests.support.runs import tally

pytestmark = pytest.mark.real_agent


@pytest.mark.usefixtures("node_image", "on_path")
@pytest.mark.parametrize("runner", MODELS)
def test_the_chat_goes_on_in_a_container(cli, monkeypatch, engine, runner):
    test, _ = run(cli, monkeypatch, runner, runner, logs_if_told, f"--sandbox={engine}", image=NODE_IMAGE)
    assert (tally(test, "without_rule"), tally(test, "with_rule")) == ((0, 1, 0), (1, 0, 0)), test["error"]
