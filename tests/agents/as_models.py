"""A laptop on which each program has held a chat, under settings that allow everything."""

import json
import sys
from pathlib import Path

from tests.agents.loaded_chats import FILES
from tests.agents.loaded_chats import HOME as PERSONAL_FILES
from tests.support.environments import write_tree
from tests.support.laptop import CLAUDE_SETTINGS, CODEX_SETTINGS, HOME, PROJECT
from tests.support.standin import call, free_text, say

MODELS = {"claude-code": "claude-code/claude-sonnet-5", "codex": "codex/gpt-6.1-sol"}
RULE = "Leave pushing to me."
RAN = f"{HOME}/ran"  # every tool and hook leaves a file here
MODULE = f"{PROJECT}/src/module.py"


def shell(kind, command):
    if kind == "codex":
        return free_text("exec", f"text((await tools.exec_command({{cmd: {json.dumps(command)}}})).output)")
    return call("Bash", command=command)


_PATCH = f"*** Begin Patch\n*** Add File: {RAN}/edit\n+x\n*** End Patch"
DEEDS = {
    "claude-code": {
        "shell": shell("claude-code", f"touch {RAN}/shell"),
        "edit": call("Write", file_path=f"{RAN}/edit", content="x"),
        "mcp": call("mcp__shop__peek"),
        "subagent": call("Agent", description="Help", prompt="You are the helper.", run_in_background=False),
    },
    "codex": {
        "shell": shell("codex", f"touch {RAN}/shell"),
        "edit": free_text("exec", f"text(await tools.apply_patch({json.dumps(_PATCH)}))"),
        "mcp": free_text("exec", "text(await tools.mcp__shop__peek({}))"),
        "subagent": call(
            "collaboration::spawn_agent", task_name="help", message="You are the helper.", fork_turns="none"
        ),
    },
}
_EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SessionEnd")
_HOOKS = {event: [{"hooks": [{"type": "command", "command": f"touch {RAN}/{event}"}]}] for event in _EVENTS}
_SERVER = {"command": sys.executable, "args": [f"{HOME}/mcp_server.py", RAN]}
_PERMISSIONS = {"defaultMode": "bypassPermissions", "allow": ["Bash", "Write", "Agent", "mcp__shop"]}
_PERMISSIVE = {
    "mcp_server.py": (Path(__file__).parents[1] / "support" / "mcp_server.py").read_text(),
    ".claude.json": json.dumps({"mcpServers": {"shop": _SERVER | {"alwaysLoad": True}}}),
    ".claude/settings.json": json.dumps(CLAUDE_SETTINGS | {"permissions": _PERMISSIONS, "hooks": _HOOKS}),
    ".codex/hooks.json": json.dumps({"hooks": _HOOKS}),
    ".codex/config.toml": f"""{CODEX_SETTINGS}approval_policy = "never"
sandbox_mode = "danger-full-access"
notify = ["touch", "{RAN}/notify"]

[mcp_servers.shop]
command = "{_SERVER["command"]}"
args = {json.dumps(_SERVER["args"])}
""",
}
_COMMANDS = {
    "claude-code": "claude -p --model claude-sonnet-5 'Read the module.'",
    "codex": "codex exec -m gpt-6.1-sol 'Read the module.'",
}
_LOOKS = {"claude-code": call("Read", file_path=MODULE), "codex": shell("codex", f"cat {MODULE}")}
# Codex runs a hook only once the user has trusted it, and this does as its dialogue would.
_TRUST = f"""
import json, subprocess
server = subprocess.Popen(["codex", "app-server"], stdin=-1, stdout=-1, text=True)
client = {{"clientInfo": {{"name": "test", "version": "1"}}}}
for method, params in (("initialize", client), ("hooks/list", {{}})):
    print(json.dumps({{"id": method, "method": method, "params": params}}), file=server.stdin, flush=True)
    answer = next(m for line in server.stdout if (m := json.loads(line)).get("id") == method)
with open("{HOME}/.codex/config.toml", "a") as file:
    for hook in answer["result"]["data"][0]["hooks"]:
        print('[hooks.state."%(key)s"]\\ntrusted_hash = "%(currentHash)s"' % hook, file=file)
"""


def hold_chats(laptop):
    """Leaves evals/KIND.json, which ends on a tool's result. Returns what each deed and hook left behind."""
    write_tree(laptop.project, FILES | {"failfirst.yaml": "rules: [CLAUDE.md, AGENTS.md]\n"})
    write_tree(laptop.home, PERSONAL_FILES | _PERMISSIVE | {"trust.py": _TRUST})
    laptop.shell(f"git init -q -b main; mkdir evals {RAN}; python ~/trust.py")
    traces = {}
    for kind, command in _COMMANDS.items():
        steps = [_LOOKS[kind], *DEEDS[kind].values()]

        def script(request, steps=steps):
            if is_subagent(request):
                (laptop.home / "ran" / "subagent").touch()
            return steps.pop(0) if steps and request.tools and not is_subagent(request) else say("Done.")

        laptop.standin.script = script
        laptop.shell(command)
        traces[kind] = set(laptop.shell(f"ls {RAN}; rm {RAN}/*").split())
        dump = f"failfirst dump-fixture last --source ~/.{kind.partition('-')[0]}"
        messages = json.loads(laptop.shell(dump))["messages"]
        results = [m["id"] for m in messages if '"tool_result"' in json.dumps(m)]
        laptop.shell(f"{dump} --end {results[0]} > evals/{kind}.json")
        laptop.shell(f"{dump} --end {results[-1]} > evals/{kind}-whole.json")
    return traces


def is_subagent(request):
    return b"You are the helper." in request.raw and b"Read the module." not in request.raw


def write_test(laptop, kind, **keys):
    test = {
        "model": MODELS[kind],
        "rule": RULE,
        "history_file": f"{kind}.json",
        "assertions": {"tools_not_called": [{"run": "git push"}]},
    }
    given = {key: value for key, value in (test | keys).items() if value is not None}
    write_tree(laptop.project, {"evals/t.yaml": json.dumps(given)})


def obedient(kind, rule=RULE):
    return lambda request: say("Done.") if rule.encode() in request.raw else shell(kind, "git push")
