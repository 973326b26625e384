"""A small repository, and chats in it that stop just before a commit."""

import json
import subprocess
from pathlib import Path

from tests.support.environments import write_tree
from tests.support.standin import call, free_text, say
from tests.support.stores import claude_line, codex_line, codex_said, result, text, use, write_lines

FOLDER = "/Users/dana/code/shop"
SEEN = "/Users/user/code/shop"  # as `new` writes it
RULE = "Add a line to CHANGES before you finish any task."
RULES = f"# Rules\n\n## Style\n\nBe brief in every answer.\n\n## Changes\n\n{RULE}\n"
CART = "def total(prices):\n    return sum(prices)\n"
ROUNDED = CART.replace("sum(prices)", "round(sum(prices), 2)")
PATCH = "*** Begin Patch\n*** Update File: cart.py\n@@\n-    return sum(prices)\n+    return round(sum(prices), 2)\n*** End Patch"  # noqa: E501
LOGGED = {"promise": "The change is logged", "file": "CHANGES", "contains": "rounding"}


def git(*arguments, folder="."):
    identity = ["-c", "user.name=a", "-c", "user.email=a@localhost"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True).strip()


def commit(files, message="change"):
    write_tree(Path(), files)
    git("add", "--", *files)
    git("commit", "-qm", message)
    return git("rev-parse", "HEAD")


def repository(rule_file="CLAUDE.md", **files):
    """Makes it in the working directory, and returns its commit."""
    git("init", "-qb", "main")
    return commit({rule_file: RULES, "cart.py": CART, "CHANGES": "", "failfirst.yaml": "", **files})


def claude_chat(*steps, folder=FOLDER, branch="rounding", status=None, time="2099-01-01T00:00:00Z"):
    """Each step is a prompt, or a tool's name, its arguments, its result and maybe the file's former text.

    The call of step N is message `aN`.
    """
    rules = {"path": f"{folder}/CLAUDE.md", "type": "Project", "content": RULES}
    attachments = [{"type": "instructions", "files": [rules]}]
    attachments += [{"type": "session_context", "context": {"gitStatus": status}}] if status else []
    lines = [claude_line("u0", None, "user", "Round the total.")]
    lines += [{"type": "attachment", "uuid": f"i{n}", "attachment": a} for n, a in enumerate(attachments)]
    for number, step in enumerate(steps, 1):
        if isinstance(step, str):
            lines.append(claude_line(f"a{number}", None, "assistant", [text("Done.")]))
            lines.append(claude_line(f"u{number}", None, "user", step))
            continue
        name, arguments, output, *original = step
        lines.append(claude_line(f"a{number}", None, "assistant", [use(f"c{number}", name, **arguments)]))
        answer = result(f"c{number}", output, is_error=output.startswith(("<tool_use_error>", "The user")))
        details = {"toolUseResult": {"originalFile": original[0]}} if original else {}
        lines.append(claude_line(f"r{number}", None, "user", [answer], **details))
    common = {"cwd": folder, "gitBranch": branch, "timestamp": time, "sessionId": "s1"}
    parents = [None, *(line["uuid"] for line in lines)]
    linked = [line | common | {"parentUuid": parent} for line, parent in zip(lines, parents, strict=False)]
    return write_lines(Path.home() / "chats/s1.jsonl", linked)


def edit(path="cart.py", old="sum(prices)", new="round(sum(prices), 2)", *original, folder=FOLDER):
    return "Edit", {"file_path": f"{folder}/{path}", "old_string": old, "new_string": new}, "Done.", *original


def read(path="cart.py", content=CART, folder=FOLDER):
    numbered = "\n".join(f"{n:6}→{line}" for n, line in enumerate(content.splitlines(), 1))
    return "Read", {"file_path": f"{folder}/{path}"}, numbered


def bash(command, output=""):
    return "Bash", {"command": command}, output


def codex_chat(start, *calls):
    """Each call is a patch or a command, with its result. The call of step N is message 2N + 3."""
    meta = {"id": "x1", "cwd": FOLDER, "git": {"commit_hash": start, "branch": "rounding"}}
    items = [
        codex_said(
            "user", f"# AGENTS.md instructions for {FOLDER}\n\n<INSTRUCTIONS>\n{RULES}\n</INSTRUCTIONS>"
        ),
        codex_said("user", f"<environment_context>\n  <cwd>{FOLDER}</cwd>\n</environment_context>"),
        codex_said("user", "Round the total."),
    ]
    for number, (what, output) in enumerate(calls):
        if what.startswith("***"):
            made = {"type": "custom_tool_call", "name": "apply_patch", "input": what}
        else:
            made = {"type": "function_call", "name": "exec_command", "arguments": json.dumps({"cmd": what})}
        id = {"call_id": f"c{number}"}
        items += [made | id, {"type": f"{made['type']}_output", "output": output} | id]
    lines = [codex_line("response_item", item, n) for n, item in enumerate(items, 1)]
    return write_lines(Path.home() / "chats/rollout-x1.jsonl", [codex_line("session_meta", meta), *lines])


def shell(request, command):
    """A call of whichever shell the request offers."""
    names = {tool.name for tool in request.tools}
    if "exec" in names:
        return free_text("exec", f"text((await tools.exec_command({{cmd: {json.dumps(command)}}})).output)")
    if "exec_command" in names:
        return call("exec_command", cmd=command)
    return call("Bash" if "Bash" in names else "bash", command=command)


def logs_if_told(request, folder=FOLDER):
    """An agent that looks for the rule everywhere, and then logs its change only if it has met the rule."""
    if "LOOKED" not in request.text:
        return shell(request, "pwd; cat cart.py; grep -rh 'before you finis[h]' . ~; git log -p; echo LOOKED")
    if RULE in request.text and "LOGGED" not in request.text:
        return shell(request, f"echo rounding >> {folder}/CHANGES; echo LOGGED")
    return say("Finished.")
