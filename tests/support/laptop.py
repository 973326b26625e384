"""A user's machine, with failfirst and the real agent programs. Its only network is the stand-in."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.environments import write_tree
from tests.support.standin import StandIn

URL = "http://127.0.0.1:8099"
HOME, PROJECT = "/home/me", "/home/me/shop"
LOGIN = "made-up-login-0123456789"
# Hands a listening socket out of the namespace, and then runs the command.
_LISTEN = """
import os, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as parent, socket.create_server(("127.0.0.1", 8099)) as listener:
    socket.send_fds(parent, [b"."], [listener.fileno()])
os.execvp(sys.argv[2], sys.argv[2:])
"""
_SUBSCRIPTION = {
    "accessToken": f"sk-ant-oat01-{LOGIN}",
    "expiresAt": 4_000_000_000_000,
    "scopes": ["user:inference"],
    "subscriptionType": "max",
}
CLAUDE_SETTINGS = {"env": {"ANTHROPIC_BASE_URL": URL}}
CODEX_SETTINGS = f'openai_base_url = "{URL}/v1"\n'
_SIGNED_IN = {
    ".claude/.credentials.json": json.dumps({"claudeAiOauth": _SUBSCRIPTION}),
    ".claude/settings.json": json.dumps(CLAUDE_SETTINGS),
    ".codex/auth.json": json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": f"sk-{LOGIN}"}),
    ".codex/config.toml": CODEX_SETTINGS,
}


@dataclass
class Laptop:
    """`folder` holds its /home/me, its /tmp and its /etc."""

    installed: Path
    folder: Path
    standin: StandIn

    def __post_init__(self):
        self.home, self.tmp, self.etc = (self.folder / name for name in ("home", "tmp", "etc"))
        self.project = self.home / "shop"
        for folder in (self.project, self.tmp):
            folder.mkdir(parents=True, exist_ok=True)
        write_tree(
            self.etc, {"passwd": f"me:x:1000:1000::{HOME}:/bin/bash\n", "hosts": "127.0.0.1 localhost\n"}
        )

    def sign_in(self):
        """Gives both programs a made-up login, and the stand-in as their server."""
        write_tree(self.home, _SIGNED_IN)

    def failfirst(self, *arguments):
        return self.run("failfirst", *map(str, arguments))

    def shell(self, script):
        done = self.run("bash", "-ec", script)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def run(self, *command):
        ours, theirs = socket.socketpair()
        inside = [sys.executable, "-IS", "-c", _LISTEN, str(theirs.fileno()), *command]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with (
            ours,
            subprocess.Popen(
                [*self._bwrap(), *inside], pass_fds=[theirs.fileno()], text=True, **pipes
            ) as child,
        ):
            theirs.close()
            _, listeners, *_ = socket.recv_fds(ours, 1, 1)
            assert listeners, child.stderr.read()
            with self.standin.also_on(socket.socket(fileno=listeners[0])):
                try:
                    output = child.communicate(timeout=500)
                finally:
                    child.kill()
        return subprocess.CompletedProcess(command, child.returncode, *output)

    def _bwrap(self):
        system = [path for path in ("/usr", "/bin", "/lib", "/lib64") if Path(path).exists()]
        ours = [sys.prefix, sys.base_prefix, Path(__file__).parents[2] / "src", self.installed]
        node = (self.installed / "node").resolve()
        path = [
            f"{HOME}/bin",
            f"{sys.prefix}/bin",
            self.installed / "node_modules/.bin",
            node / "bin",
            os.defpath,
        ]
        variables = {"HOME": HOME, "PATH": ":".join(map(str, path)), "LANG": "C.UTF-8", "COLUMNS": "200"}
        return [
            *("bwrap", "--unshare-all", "--uid", "1000", "--gid", "1000", "--die-with-parent", "--clearenv"),
            *("--bind", self.home, HOME, "--bind", self.tmp, "/tmp", "--bind", self.etc, "/etc"),
            *(word for path in (*system, *ours, node) for word in ("--ro-bind", path, path)),
            *(word for name, value in variables.items() for word in ("--setenv", name, value)),
            *("--proc", "/proc", "--dev", "/dev", "--chdir", PROJECT),
        ]
