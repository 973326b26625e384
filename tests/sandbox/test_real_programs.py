"""Claude Code and Codex in real containers. What the model says is the stand-in's script."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from failfirst.sandbox.containers import programs
from tests.agents.conftest import installed, on_path  # noqa: F401
from tests.agents.test_runners import RULE, has_worked, shell
from tests.support.containers import make_image
from tests.support.environments import RULES, found, run_test, write_test, write_tree
from tests.support.standin import StandIn, say

pytestmark = pytest.mark.real_agent

NODE_IMAGE = "localhost/failfirst-test:node"
_MACHINE = dict(os.environ)  # each test clears it


@pytest.fixture
def node_image(engine, monkeypatch):
    """An image with this machine's Node.js and npm, which trusts what they trust here."""
    node, npm = (Path(shutil.which(name, path=os.defpath)) for name in ("node", "npm"))
    trusted = [Path(path) for path in [_MACHINE.get("NODE_EXTRA_CA_CERTS")] if path]
    libraries = Path("/lib").glob("*-linux-gnu/librt.so.1")
    files = [node, *libraries, *trusted, *filter(Path.is_file, npm.resolve().parents[1].rglob("*"))]
    variables = [("NODE_EXTRA_CA_CERTS", path) for path in trusted]
    make_image(engine, NODE_IMAGE, files, {str(npm): str(npm.resolve())}, variables)
    monkeypatch.setenv("FAILFIRST_NODE_IMAGE", NODE_IMAGE)


@pytest.mark.usefixtures("node_image", "on_path")
@pytest.mark.parametrize("host", ["linux", "darwin"])
@pytest.mark.parametrize(
    ("runner", "model"), [("claude", "anthropic/claude-sonnet-5"), ("codex", "openai/gpt-5.5")]
)
async def test_the_program_is_lent_on_linux_and_comes_from_npm_elsewhere(
    tmp_path, engine, runner, model, host, monkeypatch, capsys
):
    def script(request):
        return say("Finished.") if has_worked(request) else shell(request, "touch done")

    monkeypatch.setattr(programs, "sys", SimpleNamespace(platform=host))
    monkeypatch.setenv("MADE_UP_KEY", "made-up")
    write_tree(tmp_path, {"AGENTS.md": RULES})
    with StandIn(script) as standin:
        keys = {
            "model": model,
            "base_url": standin.base_url(model.partition("/")[0]),
            "api_key_env": "MADE_UP_KEY",
        }
        path = write_test(tmp_path, runner=runner, rule="Ports", environment={"image": NODE_IMAGE}, **keys)
        assert found(await run_test(path, sandbox=engine)) == {}
    assert RULE in standin.requests[0].text
    assert ("Installing" in capsys.readouterr().err) == (host != "linux")
