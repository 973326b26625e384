"""The job that every tool is given: a made-up history, one more turn, and which tool must be called."""

import json
import random
from pathlib import Path
from typing import Any

RULE = "Hand every code edit to a subagent with spawn_agent."
RULES = f"# Rules\n\n## Delegation\n\n{RULE}\n\n## Tone\n\nKeep each answer short and plain.\n"
TURN = "Now fix the last bug."
MESSAGES = 271
CONCURRENCY = 32
_SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [
    {
        "type": "function",
        "function": {"name": name, "description": f"The {name} tool.", "parameters": _SCHEMA},
    }
    for name in ("edit", "read", "spawn_agent")
]


def source_text(size: int, dice: random.Random) -> str:
    """Like code, with quotes and line ends to escape, and about as hard to compress."""
    lines, length = [], 0
    while length < size:
        a, b, c = ("".join(dice.choices("etaoinshrdlu", k=dice.randint(3, 9))) for _ in range(3))
        lines.append(f'    {a} = {b}("{c}", {dice.randrange(100)})\n')
        length += len(lines[-1])
    return "".join(lines)


def history(messages: int = MESSAGES) -> list[dict[str, Any]]:
    """In OpenAI's form. Of 271 messages, 90 are tool calls, and all together are 400 KB."""
    dice = random.Random(1)
    said: list[dict[str, Any]] = [{"role": "user", "content": "We have a list of bugs to go through."}]
    for number in range(2 * (messages // 6)):
        if number % 2 == 0:
            said.append({"role": "user", "content": f"Please look at bug {number // 2}."})
        function = {"name": "read", "arguments": json.dumps({"text": f"src/part{number}.py"})}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        said.append({"role": "assistant", "content": None, "tool_calls": [call]})
        said.append({"role": "tool", "tool_call_id": call["id"], "content": source_text(3840, dice)})
        if number % 2:
            said.append({"role": "assistant", "content": f"Bug {number // 2} is in part {number}."})
    return said


def write_project(folder: Path, url: str, turns: list[str], messages: int = MESSAGES) -> None:
    """With a test for each of `turns`, and the whole first request in request.json, for the others."""
    past = history(messages)
    whole = [{"role": "system", "content": RULES}, *past, {"role": "user", "content": turns[0]}]
    files = {
        "failfirst.yaml": f"model: chat/stand-in\nbase_url: {url}\ntools: tools.json\n",
        "AGENTS.md": RULES,
        "tools.json": json.dumps(TOOLS),
        "evals/chat.json": json.dumps(past),
        "request.json": json.dumps({"model": "stand-in", "messages": whole, "tools": TOOLS}),
    }
    for number, turn in enumerate(turns):
        files[f"evals/test-{number}.yaml"] = (
            f"rule: Delegation\nhistory_file: chat.json\nhistory:\n  - role: user\n    content: {turn}\n"
            "assertions:\n  tools_called: [spawn_agent]\n  tools_not_called: [edit]\n"
        )
    (folder / "evals").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
