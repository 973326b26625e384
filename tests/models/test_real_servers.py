"""The guards, against real llama.cpp and Ollama. Run `scripts/local-model.sh setup` first."""

import os
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from failfirst.conversation.messages import ToolResult, ToolUse
from failfirst.errors import RunStopped, TrialError
from failfirst.models.audit import audit
from failfirst.models.call import Call
from failfirst.models.providers import resolve_endpoint
from tests.support.model_requests import assistant, request, user, working

pytestmark = pytest.mark.real_model

SCRIPT = Path(__file__).parents[2] / "scripts" / "local-model.sh"
# Read on import: tests run with a scratch environment.
SETTINGS = {
    n: os.environ[n] for n in ("PATH", "HOME", "XDG_CACHE_HOME", "FAILFIRST_MODEL_DIR") if n in os.environ
}
# Prompts are read slowly, so one old result fills the window and little is left after the cut.
LONG = request(*working(1, words=4200), assistant("Built."), user("Say hello."))


@contextmanager
def serving(command, health, *flags):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([SCRIPT, command, str(port), *flags], env=SETTINGS, **quiet) as server:
        try:
            for _ in range(600):
                assert server.poll() is None, f"`{SCRIPT} {command}` ended; is the model set up?"
                with suppress(OSError), urllib.request.urlopen(url + health):
                    break
                time.sleep(0.2)
            yield url
        finally:
            server.terminate()


@pytest.fixture(scope="class")
def ollama():
    with serving("ollama", "/api/version") as url:
        yield url


def call(model, url, asked, **params):
    return Call(resolve_endpoint(model, url, None, {"max_tokens": 2, **params}), asked)


async def audited(client, call):
    return await audit(call, [await client.send(call)], client.send)


async def spoiled(run, kind, message):
    with pytest.raises(TrialError, match=message) as error:
        await run
    assert error.value.kind == kind


class TestOllama:
    async def test_v1_drops_old_messages_and_is_caught(self, client, ollama):
        await spoiled(
            audited(client, call("chat/smollm2", ollama + "/v1", LONG)), "unfaithful", "use ollama/"
        )

    async def test_v1_is_caught_dropping_one_message(self, client, ollama):
        """What is lost counts for nothing in the local floor, so only the probe can tell."""
        asked = request(user("語" * 3000), assistant("Read."), user("Say hello."))
        await spoiled(audited(client, call("chat/smollm2", ollama + "/v1", asked)), "unfaithful", "truncated")

    async def test_native_refuses_what_does_not_fit(self, client, ollama):
        await spoiled(client.send(call("ollama/smollm2", ollama, LONG, num_ctx=4096)), "overflow", "num_ctx")

    async def test_native_is_cleared_when_all_is_shown(self, client, ollama):
        assert await audited(client, call("ollama/smollm2", ollama, request(*working(1)), num_ctx=4096)) == []

    async def test_a_model_without_tools_is_an_error(self, client, ollama):
        await spoiled(client.send(call("ollama/smollm2-stock", ollama, request())), "rejected", "tools")

    async def test_an_unknown_model_stops_the_run(self, client, ollama):
        with pytest.raises(RunStopped, match="no such model"):
            await client.send(call("ollama/absent", ollama, request()))


async def test_llama_cpp_with_a_template_without_tools_is_caught(client):
    with serving("llama.cpp-stock", "/health", "--ctx-size", "512") as url:
        await spoiled(
            audited(client, call("chat/smollm2", url + "/v1", request())), "unfaithful", "the tools"
        )


async def test_llama_cpp_is_cleared_when_all_is_shown_and_refuses_what_does_not_fit(client):
    asked = request(
        user("Go."), assistant(ToolUse("c", "exec", {"command": "ls"})), user(ToolResult("c", "a.py"))
    )
    with serving("llama.cpp", "/health", "--ctx-size", "512") as url:
        assert await audited(client, call("chat/smollm2", url + "/v1", asked)) == []
        await spoiled(client.send(call("chat/smollm2", url + "/v1", LONG)), "overflow", "does not fit")
