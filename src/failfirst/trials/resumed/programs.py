"""How each agent's own program goes on with a chat inside the sandbox."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from failfirst.agents.agent import Agent
from failfirst.agents.claude_code import AGENT as CLAUDE_CODE
from failfirst.agents.claude_code.replay_history import (
    opening_records,
    transcript,
    turns_of,
    with_chat_context,
)
from failfirst.agents.codex import AGENT as CODEX
from failfirst.agents.codex.replay_history import thread_items
from failfirst.agents.loading.loader import LoadedFile, rule_loader
from failfirst.errors import TrialError
from failfirst.files import parse_json
from failfirst.models.call import Call
from failfirst.models.request import Endpoint
from failfirst.sandbox.box import Sandbox
from failfirst.trials.resumed.chat import ResumedChat

Json = dict[str, Any]

_OWN_FOLDER = ".failfirst"  # in the agent's home
_START_TIMEOUT = 120
_GREETING: Json = {"role": "user", "content": [{"type": "text", "text": "Hello."}]}
_CLAUDE_STREAMS = ("--verbose", "--input-format=stream-json", "--output-format=stream-json")
# A compacted history would not be the window that the test names.
_CLAUDE_WHOLE = "DISABLE_COMPACT=1"
_CODEX_WHOLE = "model_auto_compact_token_limit=1000000000"
# Claude Code then writes a chat's opening, and finds the prompt too long before it calls the model.
_CLAUDE_NO_ROOM = "CLAUDE_CODE_BLOCKING_LIMIT_OVERRIDE=1"
_CODEX_RULES = re.compile(r"<(?:INSTRUCTIONS|user_instructions)>(.*)</\w+>", re.DOTALL)
# Codex's own chat has all these already, as they were then and with the arm's rules.
_CODEX_NO_OPENING = (
    "project_doc_max_bytes=0",
    "include_environment_context=false",
    "include_permissions_instructions=false",
    "skills.include_instructions=false",
)


@dataclass(frozen=True)
class Resuming:
    """One trial, just before its program starts."""

    box: Sandbox
    chat: ResumedChat
    endpoint: Endpoint
    program: Sequence[str]  # the command that starts it
    arguments: Sequence[str]  # those for a task
    variables: Mapping[str, str]

    @property
    def folder(self) -> str:
        return self.chat.folder_in(self.box.places["work"])

    def body(self) -> Json:
        """Returns the history in the protocol of the program's model."""
        return dict(parse_json(Call(self.endpoint, self.chat.request_in(self.box.places["work"])).body))

    def write(self, name: str, content: bytes) -> str:
        """Writes a file for the program, and returns its path in the sandbox."""
        path = self.box.home / _OWN_FOLDER / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return f"{self.box.places['home']}/{_OWN_FOLDER}/{name}"

    def in_folder(self, command: Sequence[str], stdin: str) -> list[str]:
        """Returns a command that runs this one in the agent's folder, with that file as its input."""
        return ["bash", "-c", 'cd "$1" && exec "${@:3}" <"$2"', "failfirst", self.folder, stdin, *command]


async def _claude_code(trial: Resuming) -> list[str]:
    turns, opening = turns_of(trial.body()["messages"]), await _claude_opening(trial)
    if trial.chat.has_rules:
        opening = _with_rules_of(turns, opening)
    opening, turns[0] = with_chat_context(opening, turns[0], (trial.folder, trial.folder))
    if trial.chat.has_rules:
        turns = [*(each for turn in turns[:-1] for each in _with_nested_records(turn)), turns[-1]]
    effort = [f"--effort={trial.chat.effort}"] if trial.chat.effort else []
    return _claude_command(trial, "chat", turns, opening, [], ["--no-session-persistence", *effort])


async def _claude_opening(trial: Resuming) -> list[Json]:
    """Returns the records with which Claude Code opens a chat here, such as that of the arm's rule files.

    Without them it would put all that at the history's end, where a rule weighs far more than it did.
    """
    turns = [_GREETING, _GREETING | {"role": "assistant"}, _GREETING]
    command = _claude_command(trial, "opening", turns, [], [_CLAUDE_NO_ROOM], [])
    done = await trial.box.run(command, _START_TIMEOUT, variables=trial.variables, keep=8192)
    saved = (trial.box.home / _OWN_FOLDER / "opening").glob("*.jsonl")
    records = [parse_json(line) for path in saved for line in path.read_bytes().splitlines()]
    if not (opening := opening_records(records)):
        raise TrialError("environment", f"claude did not resume a chat: {done.summary}")
    return opening


def _with_rules_of(turns: list[Json], opening: list[Json]) -> list[Json]:
    """Moves the history's copy of the rule files into Claude Code's own record of them, if it has one.

    Otherwise the model would get the rules twice. They stay on the disk, where subagents load them.
    """
    record = next((each for each in opening if each["attachment"]["type"] == "instructions"), None)
    if not (record and (text := _take_rules(CLAUDE_CODE, turns))):
        return opening
    entry = next(iter(record.get("rendered") or ()), {}) | {"content": text}
    return [each | {"rendered": [entry]} if each is record else each for each in opening]


def _with_nested_records(turn: Json) -> list[Json]:
    """Returns the turn, followed by its copies of nested rule files as Claude Code's own records of them.

    Otherwise it would load such a file again at the next read in that folder, and the rule would weigh more.
    """
    blocks: list[Json] = []
    records: list[Json] = []
    for block in turn["content"]:
        text = block.get("text", "") if turn["role"] == "user" else ""
        copies = [each for each in rule_loader(CLAUDE_CODE).copies(text) if each.kind == "later"]
        for copy in copies:
            text = text.replace(block["text"][copy.start : copy.end], "")
            records += map(_nested_record, copy.files)
        if not copies or text.strip():
            blocks.append(block | {"text": text} if copies else block)
    return [turn | {"content": blocks}, *records] if blocks else [turn]


def _nested_record(file: LoadedFile) -> Json:
    content = {"path": file.name, "type": "Project", "content": file.text}
    attachment = {"type": "nested_memory", "path": file.name, "displayPath": file.name, "content": content}
    return {"type": "attachment", "attachment": attachment}


def _take_rules(agent: Agent, messages: list[Json]) -> str:
    """Cuts the agent's opening copy of the rule files out of the messages, and returns it."""
    for message in messages:
        for block in message["content"] if message.get("role") == "user" else ():
            text = block.get("text", "")
            if copy := next(
                (each for each in rule_loader(agent).copies(text) if each.kind == "opening"), None
            ):
                block["text"] = text[: copy.start] + text[copy.end :]
                if not block["text"].strip():
                    message["content"].remove(block)
                return str(text[copy.start : copy.end])
    return ""


def _claude_command(
    trial: Resuming, name: str, turns: list[Json], opening: list[Json], variables: list[str], more: list[str]
) -> list[str]:
    """Writes the turns as a chat to resume. The last is the input, so that nothing is added after it."""
    records = list(transcript(turns[:-1], opening, trial.endpoint.name))
    path = trial.write(f"{name}/history.jsonl", msgspec.json.Encoder().encode_lines(records))
    # `client_composed` keeps `@file` and `/skill` in the turn from being expanded.
    last_turn = msgspec.json.encode({"type": "user", "client_composed": True, "message": turns[-1]})
    resume = ["--resume", path, "--resume-session-at", records[-1]["uuid"]]
    command = [*trial.program, *trial.arguments, *_CLAUDE_STREAMS, *resume, *more]
    stdin = trial.write(f"{name}/input", last_turn + b"\n")
    return trial.in_folder(["env", _CLAUDE_WHOLE, *variables, *command], stdin)


async def _codex(trial: Resuming) -> list[str]:
    has_opening = trial.chat.has_rules
    settings = [_CODEX_WHOLE, *(_CODEX_NO_OPENING if has_opening else ())]
    items = list(thread_items(trial.body()["input"], trial.folder if has_opening else None))
    # As a personal file, the history's copy of the rules reaches subagents too, and is never cut short.
    if has_opening and (rules := _CODEX_RULES.search(_take_rules(CODEX, items))):
        (trial.box.home / ".codex/AGENTS.md").write_bytes(rules[1].encode())
    work = {
        "command": [*trial.program, "app-server", *(word for each in settings for word in ("-c", each))],
        "items": [item for item in items if item.get("content") != []],
        "turn": {"effort": trial.chat.effort} if trial.chat.effort else {},
    }
    client = trial.write("codex_client.py", Path(__file__).with_name("codex_client.py").read_bytes())
    stdin = trial.write("input", json.dumps(work).encode())
    return trial.in_folder([*trial.box.python, "-I", "-S", client], stdin)


# By runner. Each prepares the sandbox, and returns the command that goes on with the chat.
RESUMERS: dict[str, Callable[[Resuming], Awaitable[list[str]]]] = {"claude": _claude_code, "codex": _codex}
