"""Asks Codex for one reply to a history, as version 0.177.3 allows."""

import json
import re
import tomllib
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from failfirst.agents import replayer
from failfirst.agents.codex import AGENT, config_folder, rule_files
from failfirst.agents.codex.replay_history import thread_items
from failfirst.agents.codex.replay_session import GUARD_OF_THREAD, GUARD_SETTINGS, Session, hook_states, table
from failfirst.agents.loading.loader import Copy, Kind, LoadedFile
from failfirst.agents.loading.workspace import Workspace
from failfirst.agents.replayer import Json, Start, adds_rules, unguarded
from failfirst.errors import InputError, RunStopped
from failfirst.files import read_text

_SETTINGS = (
    *GUARD_SETTINGS,
    "project_doc_max_bytes=0",  # the request has the rules of its arm
    # These would describe failfirst's folder and its read-only sandbox. The request has the chat's own.
    "include_environment_context=false",
    "include_permissions_instructions=false",
    'developer_instructions=""',
    "skills.include_instructions=false",
    "model_auto_compact_token_limit=1000000000",
    'history.persistence="none"',
    *(f"features.{name}=false" for name in ("apps", "plugins", "memories", "shell_snapshot")),
    "features.unbounded_connection_retries=false",
)
_TOOL_FEATURES = ("shell_tool", "view_image", "goals", "multi_agent", "sleep_tool")  # a judge needs none
_WEIGHTY_SETTINGS = (
    *("instructions", "model_instructions_file", "model_provider", "model_reasoning_effort"),
    *("model_verbosity", "openai_base_url", "personality", "profile"),
)


class Loader(rule_files.Loader):
    """Leaves the personal file out of the request, since the program adds it."""

    def wrap(self, workspace: Workspace, kind: Kind, files: Sequence[LoadedFile], like: Copy | None) -> str:
        return super().wrap(workspace, kind, [file for file in files if file.scope != "personal"], like)


class Replayer(replayer.Replayer):
    _hook_states: str
    _servers: list[str]  # the user's MCP servers

    @staticmethod
    def personal_setup() -> Json:
        settings: Json = {}
        with suppress(InputError, tomllib.TOMLDecodeError):  # which Codex reports when it starts
            settings = tomllib.loads(read_text(config_folder() / "config.toml"))
        return {name: settings[name] for name in _WEIGHTY_SETTINGS if name in settings}

    async def prepare(self, start: Start) -> None:
        """Learns the hooks and the MCP servers, of which none starts, and then tries the gate."""
        async with start(_arguments(_SETTINGS), {}) as channel:
            session = Session(channel, str(self.folder))
            self._hook_states = hook_states(await session.open())
            settings = await session.request("config/read", {})
            self._servers = list(settings["config"].get("mcp_servers") or ())
        async with self._thread(start, {}, self._servers) as (session, started):
            await session.try_gate(started["thread"]["id"])

    async def answer(self, start: Start, body: Json, chat_folder: str | None) -> Json:
        if body.get("tools") and not chat_folder:
            raise RunStopped(
                f"codex/{self.model} offers only Codex's own tools, which need a history; "
                "give the test one, or use another model"
            )
        options: Json = {}
        if system := body.get("instructions"):
            options["developerInstructions" if chat_folder else "baseInstructions"] = system
        if not chat_folder:
            options["config"] = {f"features.{name}": False for name in _TOOL_FEATURES}
        items = list(thread_items(body["input"], chat_folder))
        async with self._thread(start, options, unused_servers(self._servers, body)) as (session, started):
            id = started["thread"]["id"]
            await session.request("thread/inject_items", {"threadId": id, "items": items})
            answer = await session.ask(id, _turn_options(body))
        return answer | {"model": started["model"]}

    @asynccontextmanager
    async def _thread(
        self, start: Start, options: Json, servers_off: list[str]
    ) -> AsyncIterator[tuple[Session, Json]]:
        """Starts Codex and a guarded thread, and yields the session with the thread's description."""
        servers = f"mcp_servers={table(dict.fromkeys(servers_off, 'enabled=false'))}"
        thread = {"cwd": str(self.folder), "model": self.model, "ephemeral": True, **GUARD_OF_THREAD}
        thread["experimentalRawEvents"] = True  # no other event has a script as the model wrote it
        async with start(_arguments([*_SETTINGS, self._hook_states, servers]), {}) as channel:
            session = Session(channel, str(self.folder))
            await session.open_guarded()
            started = await session.request("thread/start", thread | options)
            if started["sandbox"]["type"] != "readOnly" or not started["thread"]["ephemeral"]:
                raise unguarded(AGENT.title, "it did not start a read-only thread that is never saved")
            for path in started["instructionSources"]:
                if Path(path).parent.resolve() != config_folder().resolve():
                    raise adds_rules(AGENT.title, path)
            yield session, started


def unused_servers(servers: list[str], body: Json) -> list[str]:
    """Returns the MCP servers that the chat neither was offered nor called, which need not start.

    The user's messages are not searched. They hold the rules, and both arms must get the same tools.
    """
    if not servers:
        return []
    items = [item for item in body["input"] if item.get("role") != "user"]
    text = json.dumps([body.get("tools"), items]).replace("-", "_")
    return [name for name in servers if f"mcp__{re.sub(r'[^A-Za-z0-9]', '_', name)}" not in text]


def _turn_options(body: Json) -> Json:
    answer = body.get("text", {}).get("format", {})
    options = {
        "effort": body.get("reasoning", {}).get("effort"),
        "outputSchema": answer["schema"] if answer.get("strict") else None,  # Codex always asks for strict
    }
    return {name: value for name, value in options.items() if value}


def _arguments(settings: Iterable[str]) -> list[str]:
    return ["app-server", *(argument for setting in settings for argument in ("-c", setting))]
