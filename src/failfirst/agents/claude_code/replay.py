"""Asks Claude Code for one reply to a history, as version 2.1.358 allows."""

import json
import os
import re
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec

from failfirst.agents import replayer
from failfirst.agents.claude_code import AGENT, AS_MODEL, config_folder
from failfirst.agents.claude_code.replay_history import (
    opening_records,
    transcript,
    turns_of,
    with_chat_context,
    with_found_tools,
)
from failfirst.agents.claude_code.replay_session import GUARD_ARGUMENTS, GUARD_SETTINGS, Session
from failfirst.agents.replayer import Channel, Json, Start, adds_rules
from failfirst.errors import InputError, RunStopped, TrialError
from failfirst.files import read_json

_ARGUMENTS = (
    *("--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"),
    *("--include-partial-messages", "--max-turns=1", "--setting-sources=user", *GUARD_ARGUMENTS),
)
_VARIABLES = {
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",  # the request has the rules of its arm
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",  # only a stream has the calls as they were written
    "CLAUDE_CODE_MAX_RETRIES": "4",
    "CLAUDE_AGENT_SDK_MCP_NO_PREFIX": "1",  # a chat's tools keep their names
    "DISABLE_COMPACT": "1",
    "DISABLE_AUTOUPDATER": "1",  # the version is part of each sample's key
}
# These are set if an agent runs failfirst, and would tie the replay to that agent's session.
_OF_A_SESSION = re.compile(
    r"CLAUDE(CODE|_PID|_EFFORT|_CODE_(ENTRYPOINT|SSE_PORT|(CHILD|MESSAGING|SESSION)_.*))"
)
# Claude Code then writes a chat's opening, and finds the prompt too long before it calls the model.
_PREPARING = {"CLAUDE_CODE_BLOCKING_LIMIT_OVERRIDE": "1", "CLAUDE_CODE_SKIP_PROMPT_HISTORY": ""}
_ANSWERING = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}  # or reminders of its own would follow the window
_GREETING: Json = {"role": "user", "content": [{"type": "text", "text": "Hello."}]}
_WEIGHTY_SETTINGS = ("agent", "alwaysThinkingEnabled", "effortLevel", "language", "outputStyle")
_WEIGHTY_VARIABLES = (
    *("CLAUDE_CODE_EFFORT_LEVEL", "MAX_THINKING_TOKENS"),
    "ANTHROPIC_BASE_URL",  # another server may give the model's name to another model
    *(f"ANTHROPIC_DEFAULT_{alias}_MODEL" for alias in ("OPUS", "SONNET", "HAIKU")),
)


class Replayer(replayer.Replayer):
    _opening: list[Json]
    _full_name: str  # of the model, which may have been named by an alias
    _own_tools: set[str]

    @staticmethod
    def personal_setup() -> Json:
        settings: Json = dict(os.environ)
        with suppress(InputError, AttributeError, TypeError):  # Claude Code ignores such a file too
            file = read_json(config_folder() / "settings.json")
            settings |= file.get("env", {}) | file
        return {
            name: settings[name] for name in (*_WEIGHTY_SETTINGS, *_WEIGHTY_VARIABLES) if name in settings
        }

    async def prepare(self, start: Start) -> None:
        """Learns the opening records. Without them, Claude Code puts that context at a history's end."""
        earlier = [_GREETING, _GREETING | {"role": "assistant"}]
        # A resumed chat is saved beside its file, and so stays out of the user's list of chats.
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            resume = _write(Path(folder), list(transcript(earlier, [], self.model)))
            async with self._run(start, resume, _PREPARING) as channel:
                session = Session(channel, [])
                await session.open({})
                with suppress(TrialError):
                    await session.ask(_GREETING)
                await channel.finish()
            lines = [line for path in Path(folder).glob("*.jsonl") for line in path.read_bytes().splitlines()]
        self._opening = opening_records([json.loads(line) for line in lines])
        if not self._opening:
            raise RunStopped(f"{AGENT.title} did not save the opening of a chat, which a replay needs")
        for record in self._opening:
            if record["attachment"]["type"] == "instructions" and (files := record["attachment"]["files"]):
                raise adds_rules(AGENT.title, files[0]["path"])
        self._full_name = session.description.get("model", self.model).partition("[")[0]
        self._own_tools = set(session.description.get("tools", ()))

    async def answer(self, start: Start, body: Json, chat_folder: str | None) -> Json:
        turns, tools, system = turns_of(body["messages"]), body.get("tools", []), body.get("system", "")
        names = {tool["name"] for tool in tools}
        arguments, opening = ["--no-session-persistence"], []
        if effort := body.get("output_config", {}).get("effort"):
            arguments.append(f"--effort={effort}")
        if chat_folder and names & AS_MODEL.tools.keys():
            tools = [tool for tool in tools if tool["name"] not in self._own_tools and not _is_bare(tool)]
            turns = with_found_tools(turns, {*self._own_tools, *(tool["name"] for tool in tools)})
            opening = self._opening
        else:
            arguments += ["--tools=", "--disable-slash-commands"]
            opening = [record for record in self._opening if not _lists_tools(record)]
        opening, turns[0] = with_chat_context(opening, turns[0], (str(self.folder), chat_folder or "."))
        prompt = (
            {"appendSystemPrompt": system} if chat_folder else {"systemPrompt": [system or "Be helpful."]}
        )
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            arguments += _write(Path(folder), list(transcript(turns[:-1], opening, self._full_name)))
            async with self._run(start, arguments, _ANSWERING) as channel:
                session = Session(channel, tools)
                await session.open(prompt)
                answer = await session.ask(turns[-1])
        return answer | {"content": [_as_named(block, names) for block in answer["content"]]}

    @asynccontextmanager
    async def _run(
        self, start: Start, arguments: Sequence[str], variables: Mapping[str, str]
    ) -> AsyncIterator[Channel]:
        # The `env` of the user's settings overrides the environment, and that of --settings overrides both.
        variables = {**_VARIABLES, **variables}
        settings = json.dumps(GUARD_SETTINGS | {"env": variables})
        everything = [*_ARGUMENTS, "--settings", settings, f"--model={self.model}", *arguments]
        unset = dict.fromkeys(filter(_OF_A_SESSION.fullmatch, os.environ))
        async with start(everything, unset | variables) as channel:
            yield channel


def _write(folder: Path, records: list[Json]) -> list[str]:
    """Writes the records, and returns the arguments that resume them exactly as they end."""
    if not records:
        return []
    path = folder / "history.jsonl"
    path.write_bytes(msgspec.json.Encoder().encode_lines(records))
    return ["--resume", str(path), "--resume-session-at", records[-1]["uuid"]]


def _lists_tools(record: Json) -> bool:
    return record["attachment"]["type"] in ("deferred_tools_delta", "agent_listing_delta", "skill_listing")


def _is_bare(tool: Json) -> bool:
    """Returns whether the tool is only a name of Claude Code's, which the chat does not record."""
    return tool["name"] in AS_MODEL.tools and "properties" not in tool["input_schema"]


def _as_named(block: Json, names: set[str]) -> Json:
    """Returns the block with its tool's former name, if the request has that one."""
    former = AS_MODEL.former_names.get(block.get("name", ""))
    return block | {"name": former} if former in names else block
