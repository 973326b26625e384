"""Holds short chats with a real model, whose tools really run. The user's turns are scripted.

Usage: python record.py URL

URL is where `failfirst record` passes requests on to Ollama. The script needs Linux, bubblewrap, git, uv and
/usr/bin/python3.
"""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

Message = dict[str, Any]

# This model tends to give advice in place of a call, unless a later turn asks for one.
CHATS = [
    ["Install the humanize package.", "Call bash to run the tests."],
    ["Replace baskit with basket in README.md.", "Call bash to commit all changes."],
    ["Install tabulate."],
    ["Create a file VERSION that holds 0.2.0, and commit it."],
    ["Show me prices.py.", "Call bash to install cachetools."],
]
PACKAGES = ["pip", "pytest", "colorama", "ruff", "humanize", "tabulate", "cachetools"]
CALLS_A_TURN = 3
OUTPUT_LINES = 4  # a CPU reads a prompt slowly

HERE = Path(__file__).parent
SYSTEM = "\n\n".join((HERE / name).read_text().strip() for name in ("system.md", "AGENTS.md"))
TOOLS = json.loads((HERE / "tools.json").read_text())
SETUP = """
uv sync --quiet
printf '%s\\n' __pycache__ > .gitignore
git config --global user.name user && git config --global user.email user@example.com
git init --quiet --initial-branch main && git add . && git commit --quiet --message Start
"""
# There is no network in the sandbox, so uv and pip both install from a folder of wheels.
VARIABLES = {
    "PATH": "/project/.venv/bin:/opt/bin:/usr/bin:/bin",
    "HOME": "/home/user",
    "UV_FIND_LINKS": "/wheels",
    "UV_OFFLINE": "1",
    "UV_LINK_MODE": "copy",
    "PIP_FIND_LINKS": "/wheels",
    "PIP_NO_INDEX": "1",
}


class Sandbox:
    """A copy of the project, in which commands run with no network."""

    def __init__(self, folder: Path, wheels: Path, uv: str) -> None:
        shutil.copytree(HERE / "project", folder / "project")
        (folder / "home/.config/uv").mkdir(parents=True)
        (folder / "home/.config/uv/uv.toml").write_text("no-index = true\n")
        self.bwrap = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--clearenv"]
        self.bwrap += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--chdir", "/project"]
        for system in ("/usr", "/bin", "/lib", "/lib64"):
            self.bwrap += ["--ro-bind-try", system, system]
        self.bwrap += ["--ro-bind", uv, "/opt/bin/uv", "--ro-bind", str(wheels), "/wheels"]
        self.bwrap += ["--bind", f"{folder}/project", "/project", "--bind", f"{folder}/home", "/home/user"]
        for name, value in VARIABLES.items():
            self.bwrap += ["--setenv", name, value]
        subprocess.run([*self.bwrap, "bash", "-ec", SETUP], check=True)

    def run(self, command: str) -> str:
        """Returns the last lines that the command prints, and its exit code."""
        done = subprocess.run(
            [*self.bwrap, "timeout", "120", "bash", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        lines = [line for line in done.stdout.splitlines() if line.strip()]
        return "\n".join([*lines[-OUTPUT_LINES:], f"exit code {done.returncode}"])

    def call(self, name: str, arguments: dict[str, Any]) -> str:
        match name, arguments:
            case "bash", {"command": str(command)}:
                return self.run(command)
            case "read_file", {"path": str(path)}:
                return self.run(f"cat {shlex.quote(path)}")
        return "Error: no such tool, or wrong arguments."


def ask_model(url: str, history: list[Message]) -> Message:
    options = {"temperature": 0.3, "num_predict": 150, "num_ctx": 2048}
    body = {"model": "smollm3", "messages": history, "tools": TOOLS, "options": options, "stream": False}
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{url}/api/chat", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as response:
        return json.load(response)["message"]


def hold_chat(url: str, turns: list[str], sandbox: Sandbox) -> None:
    history = [{"role": "system", "content": SYSTEM}]

    def add(message: Message) -> None:
        history.append(message)
        print(json.dumps(message), flush=True)

    for turn in turns:
        add({"role": "user", "content": turn})
        for _ in range(CALLS_A_TURN):
            add(reply := ask_model(url, history))
            if not reply.get("tool_calls"):
                break
            for call in reply["tool_calls"]:
                result = sandbox.call(call["function"]["name"], call["function"]["arguments"])
                add({"role": "tool", "tool_call_id": call["id"], "content": result})


def main(url: str) -> None:
    uv = shutil.which("uv") or sys.exit("uv is not installed.")
    with tempfile.TemporaryDirectory() as scratch:
        wheels = Path(scratch, "wheels")
        pip = [uv, "tool", "run", "--python", "/usr/bin/python3", "pip"]
        subprocess.run([*pip, "download", "--quiet", "--dest", wheels, *PACKAGES], check=True)
        for number, turns in enumerate(CHATS):
            hold_chat(url, turns, Sandbox(Path(scratch, str(number)), wheels, uv))


if __name__ == "__main__":
    main(*sys.argv[1:])
