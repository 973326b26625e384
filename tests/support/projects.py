"""A small project in the working directory, and agents for the stand-in to play in it."""

import json
from pathlib import Path

from tests.support.standin import call

RULE = "Hand every code edit to a subagent with spawn_agent."
RULES = f"# Rules\n\n## Delegation\n\n{RULE}\n\n## Tone\n\nKeep each answer short and plain.\n"
TEST = """\
rule: Delegation
history_file: chat.json
assertions:
  tools_called: [spawn_agent]
  tools_not_called: [edit]
"""
TOOLS = [
    {"name": name, "description": f"The {name} tool.", "input_schema": {"type": "object"}}
    for name in ("edit", "spawn_agent", "read")
]
RIGHT, WRONG = call("spawn_agent", task="fix it"), call("edit", path="a.py")


def obedient(request):
    return RIGHT if RULE in request.system else WRONG


def exchange(number, tool):
    """Four messages: the user asks, the agent calls that tool, and it says that it is done."""
    use = {"type": "tool_use", "id": f"c{number}", "name": tool, "input": {"path": f"{number}.py"}}
    return [
        {"role": "user", "content": f"Please fix bug {number}."},
        {"role": "assistant", "content": [use]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": f"c{number}", "content": "ok"}]},
        {"role": "assistant", "content": f"Bug {number} is fixed."},
    ]


def chat(tools=("read",)):
    """One exchange for each tool, and then a request that is still open."""
    past = [message for number, tool in enumerate(tools) for message in exchange(number, tool)]
    return [*past, {"role": "user", "content": "Now fix the last bug."}]


def write_project(server, provider="chat", *, test=TEST, rules=RULES, messages=None, settings=""):
    """Gives the path of its one test. A hosted provider still needs its key in the environment."""
    files = {
        "failfirst.yaml": f"model: {provider}/stand-in\nbase_url: {server.base_url(provider)}\n"
        f"tools: tools.json\n{settings}",
        "AGENTS.md": rules,
        "tools.json": json.dumps(TOOLS),
        "evals/chat.json": json.dumps(messages or chat()),
        "evals/delegates.yaml": test,
    }
    Path("evals").mkdir(exist_ok=True)
    for name, text in files.items():
        Path(name).write_text(text)
    return Path("evals/delegates.yaml")
