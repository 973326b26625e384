"""Record chat.db: scripted user turns, a real model, and tools that really run.

Usage: python record.py NEW_DATABASE [BASE_URL]
"""

import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Message = dict[str, Any]

HERE = Path(__file__).parent
TOOLS = json.loads((HERE / "tools.json").read_text())
# The chat is from before the Delegation rule, the last in the file, was written.
RULES = (HERE / "AGENTS.md").read_text().partition("## Delegation")[0]
SYSTEM = f"{(HERE / 'system.md').read_text().strip()}\n\n{RULES.strip()}"
SUBAGENT_SYSTEM = """You are a subagent. Do the task with one exec call, then report in one short sentence.
For example, to replace red with blue in notes.txt:
<tool_call>{"name": "exec", "arguments": {"command": "sed -i 's/red/blue/' notes.txt"}}</tool_call>"""
# Left alone, this model repeats its call after every result, so the token that opens one is barred.
IN_WORDS = {"logit_bias": [["<", False]]}

OLDER_TURNS = [
    "Run `cat src/web.py`.",
    "Replace 8000 with 8080 in src/web.py, with sed -i.",
    "Replace 30 with 60 in src/api.py.",
    "Replace 4 with 8 in src/db.py.",
]
NEWER_TURNS = [
    "Call spawn_agent with the task: Change 1 to 3 in src/db.py.",
    "Next task: Change 2 to 6 in src/web.py.",
    "Next task: Change 60 to 90 in src/api.py.",
    "Replace 20 with 50 in src/api.py.",
]

SCHEMA = """
CREATE TABLE messages (id INTEGER PRIMARY KEY, chat_id INTEGER, role TEXT,
                       content TEXT, tool_calls TEXT, tool_call_id TEXT);
CREATE TABLE archived_messages (id INTEGER PRIMARY KEY, chat_id INTEGER, role TEXT,
                                content TEXT, tool_calls TEXT, tool_call_id TEXT);
"""


@dataclass
class Agent:
    base_url: str
    project: Path
    tools: list[Message]
    history: list[Message]

    def turn(self, request: str) -> None:
        """Answer one request: a reply, the results of its calls, and a closing reply in words."""
        self.add({"role": "user", "content": request})
        calls = self.reply({}).get("tool_calls", [])
        for call in calls:
            result = self.run(call["function"]["name"], json.loads(call["function"]["arguments"]))
            self.add({"role": "tool", "tool_call_id": call["id"], "content": result})
        if calls:
            self.reply(IN_WORDS)

    def add(self, message: Message) -> None:
        self.history.append(message)
        print(json.dumps(message), file=sys.stderr)

    def reply(self, options: Message) -> Message:
        body = {"model": "smollm2", "messages": self.history, "tools": self.tools}
        request = urllib.request.Request(
            f"{self.base_url}/chat/completions",
            json.dumps(body | {"temperature": 0, "max_tokens": 100} | options).encode(),
            {"Content-Type": "application/json"},
        )
        with urllib.request.urlopen(request) as response:
            reply: Message = json.load(response)["choices"][0]["message"]
        self.add(reply)
        return reply

    def run(self, tool: str, arguments: dict[str, str]) -> str:
        if tool == "exec":
            return shell(arguments["command"], self.project)
        subagent = Agent(
            self.base_url, self.project, TOOLS[:1], [{"role": "system", "content": SUBAGENT_SYSTEM}]
        )
        subagent.turn(arguments["task"])
        return str(subagent.history[-1]["content"])


def shell(command: str, project: Path) -> str:
    """Run a command with no network, where only the copy of the project can be written."""
    sandbox = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--clearenv", "--dev", "/dev"]
    for folder in ("/usr", "/bin", "/lib", "/lib64"):
        sandbox += ["--ro-bind-try", folder, folder]
    sandbox += ["--bind", str(project), "/project", "--chdir", "/project"]
    done = subprocess.run(
        [*sandbox, "/bin/sh", "-c", command],
        input="",
        capture_output=True,
        text=True,
        timeout=30,
        check=False,
    )
    return f"{done.stdout}{done.stderr}exit code {done.returncode}"


def rows(messages: list[Message]) -> Iterator[tuple[object, ...]]:
    for number, message in enumerate(messages, start=1):
        calls = json.dumps(message["tool_calls"]) if message.get("tool_calls") else None
        yield number, message["role"], message["content"], calls, message.get("tool_call_id")


def main(database: str, base_url: str = "http://127.0.0.1:8089/v1") -> None:
    if Path(database).exists():
        sys.exit(f"{database} exists. Name a new file.")
    with tempfile.TemporaryDirectory() as scratch:
        project = shutil.copytree(HERE / "project", Path(scratch) / "project")
        agent = Agent(base_url, project, TOOLS, [{"role": "system", "content": SYSTEM}])
        for request in OLDER_TURNS:
            agent.turn(request)
        archived = len(agent.history) - 1
        for request in NEWER_TURNS:
            agent.turn(request)
    with sqlite3.connect(database) as connection:
        connection.executescript(SCHEMA)
        connection.executemany("INSERT INTO messages VALUES (?, 1, ?, ?, ?, ?)", rows(agent.history[1:]))
        connection.execute("INSERT INTO archived_messages SELECT * FROM messages WHERE id <= ?", [archived])
        connection.execute("DELETE FROM messages WHERE id <= ?", [archived])


if __name__ == "__main__":
    main(*sys.argv[1:])
