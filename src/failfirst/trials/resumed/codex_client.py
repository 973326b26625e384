"""Has `codex app-server` take one turn after a given history. `codex exec resume` would add a prompt.

This runs inside the sandbox, on Python 3.8 or later, and imports nothing of failfirst.
"""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

_METHOD_NOT_FOUND = -32601


class Server:
    def __init__(self, command: list[str]) -> None:
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def send(self, message: dict[str, Any]) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        self._process.stdin.flush()

    def receive(self) -> Any:
        """Returns the next message. It allows what the server asks leave for, and answers no question."""
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            code = self._process.wait()
            sys.exit(128 - code if code < 0 else code or 1)
        message = json.loads(line)
        if "id" in message and message.get("method", "").endswith("/requestApproval"):
            self.send({"id": message["id"], "result": {"decision": "accept"}})
        elif "id" in message and "method" in message:
            self.send(
                {"id": message["id"], "error": {"code": _METHOD_NOT_FOUND, "message": "no user is there"}}
            )
        return message

    def request(self, method: str, params: dict[str, Any]) -> Any:
        self.send({"id": method, "method": method, "params": params})
        while (message := self.receive()).get("id") != method:
            pass
        if "error" in message:
            sys.exit(f"codex refused {method}: {message['error'].get('message')}")
        return message["result"]

    def close(self) -> None:
        self._process.communicate()


def main() -> None:
    work = json.load(sys.stdin.buffer)
    server = Server(work["command"])
    server.request("initialize", {"clientInfo": {"name": "failfirst", "version": "1"}})
    server.send({"method": "initialized"})
    # It is in a sandbox already. The chat may have taught the model to ask for approval, so it may.
    settings = {"cwd": str(Path.cwd()), "sandbox": "danger-full-access", "approvalPolicy": "on-request"}
    thread = server.request("thread/start", settings)["thread"]["id"]
    server.request("thread/inject_items", {"threadId": thread, "items": work["items"]})
    server.request("turn/start", {"threadId": thread, "input": [], **work["turn"]})
    while True:
        message = server.receive()
        if message.get("method") == "turn/completed" and message["params"]["threadId"] == thread:
            break
    server.close()
    if error := message["params"]["turn"].get("error"):
        sys.exit(error.get("message"))


if __name__ == "__main__":
    main()
