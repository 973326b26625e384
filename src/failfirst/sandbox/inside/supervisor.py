"""Process 1 of a sandbox. It serves one request at a time from stdin, and ends with stdin.

It runs on the system's Python, which may be as old as 3.8, and starts once a trial. Hence the standard
library alone, and of that only what imports quickly.
"""

from __future__ import annotations

import _thread
import ctypes
import marshal
import os
import select
import signal
import socket
import sys
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    from failfirst.sandbox.inside.fair_clock import TICK, FairClock
else:
    sys.dont_write_bytecode = True
    sys.path.append(os.path.dirname(__file__))  # noqa: PTH120
    from fair_clock import TICK, FairClock

FULL = 2**16  # a disk with fewer free bytes counts as full
PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER = 4, 36


class Output:
    """The start and the end of what a pipe gave, so that `yes` cannot fill the memory."""

    def __init__(self, keep: int) -> None:
        self.half, self.data, self.dropped = keep // 2, bytearray(), 0

    def add(self, chunk: bytes) -> None:
        self.data += chunk
        excess = len(self.data) - 2 * self.half
        if excess > 0:
            del self.data[self.half : self.half + excess]
            self.dropped += excess

    def value(self) -> bytes:
        gap = b"\n[%d bytes left out]\n" % self.dropped if self.dropped else b""
        return bytes(self.data[: self.half] + gap + self.data[self.half :])


class Supervisor:
    def __init__(self) -> None:
        self.outputs: dict[int, list[Output]] = {}
        self.exits: dict[int, int] = {}
        self.pipes: dict[int, Output] = {}
        self.groups: set[int] = set()
        self.clock = FairClock()
        self.disk_was_full = False
        self.wakeup, alarm = os.pipe()
        os.set_blocking(alarm, False)
        signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 gets no signal that it does not handle

    def serve(self) -> None:
        while True:
            self.pump(lambda: False, None)
            size = int.from_bytes(sys.stdin.buffer.read(8), "big")
            if not size:
                return
            name, arguments = marshal.loads(sys.stdin.buffer.read(size))
            try:
                result, problem = getattr(self, name)(*arguments), None
            except OSError as error:
                result, problem = None, str(error)
            answer = marshal.dumps((result, problem, self.clock.lost, self.disk_was_full), 4)
            sys.stdout.buffer.write(len(answer).to_bytes(8, "big") + answer)
            sys.stdout.buffer.flush()

    def pump(self, done: Callable[[], bool], timeout: float | None) -> None:
        """Drains pipes and reaps orphans until `done`, the timeout, or news on stdin."""
        deadline = self.clock.now() + (float("inf") if timeout is None else timeout)
        while True:
            self.watch_disk()
            left = 0 if done() else min(TICK, max(0, deadline - self.clock.now()))
            ready = select.select([0, self.wakeup, *self.pipes], [], [], left)[0]
            for pipe in set(ready) - {0}:
                chunk = os.read(pipe, 2**20)
                if pipe == self.wakeup:
                    self.reap()
                elif chunk:
                    self.pipes[pipe].add(chunk)
                else:
                    del self.pipes[pipe]
                    os.close(pipe)
            if 0 in ready and timeout is not None:
                sys.exit()  # nothing is sent during a request, so the caller is gone
            if 0 in ready or left == 0:
                return

    def watch_disk(self) -> None:
        with suppress(OSError):
            disk = os.statvfs(".")
            # A file system that keeps no count of blocks or of files gives 0 for the total.
            no_bytes = disk.f_blocks and disk.f_bavail * disk.f_frsize < FULL
            if no_bytes or (disk.f_files and not disk.f_favail):
                self.disk_was_full = True

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = child
                if pid in self.outputs:
                    killed = os.WIFSIGNALED(status)
                    self.exits[pid] = 128 + os.WTERMSIG(status) if killed else os.WEXITSTATUS(status)
        self.groups = {group for group in self.groups if group not in self.exits or kill_group(group, 0)}

    def start(self, argv: list[bytes], variables: dict[bytes, bytes], stdin: bytes, keep: int) -> int:
        pipes = [os.pipe() for _ in range(3)]
        theirs = [pipes[0][0], pipes[1][1], pipes[2][1]]
        pid = os.fork()
        if not pid:
            become(argv, variables, theirs)
        for end in theirs:
            os.close(end)
        _thread.start_new_thread(feed, (pipes[0][1], stdin))
        self.outputs[pid] = [Output(keep), Output(keep)]
        self.exits.pop(pid, None)
        self.groups.add(pid)
        self.pipes[pipes[1][0]], self.pipes[pipes[2][0]] = self.outputs[pid]
        return pid

    def wait(self, pid: int, timeout: float) -> tuple[int | None, bytes, bytes]:
        """Returns the exit code, or None if it still runs, and the output so far."""
        self.pump(lambda: pid in self.exits, timeout)
        stdout, stderr = self.outputs[pid]
        return self.exits.get(pid), stdout.value(), stderr.value()

    def run(self, timeout: float, *command: Any) -> tuple[int | None, bytes, bytes]:
        pid = self.start(*command)
        result = self.wait(pid, timeout)
        if result[0] is None:
            kill_group(pid, signal.SIGKILL)
            self.wait(pid, 1)
        del self.outputs[pid]
        return result

    def listening(self, port: int) -> bool:
        for family, host in ((socket.AF_INET, b"127.0.0.1"), (socket.AF_INET6, b"::1")):
            with suppress(OSError), socket.socket(family) as probe:
                probe.settimeout(1)
                probe.connect((host, port))
                return True
        return False

    def forward(self, path: str, port: int) -> int:
        """Serves a Unix socket on a loopback port, from here, where no agent can kill it."""
        server = socket.create_server(("127.0.0.1", port))
        _thread.start_new_thread(accept, (server, path))
        return int(server.getsockname()[1])

    def kill_descendants(self) -> None:
        """What the kernel does when process 1 ends, for when this is not process 1."""
        if sys.platform != "linux":
            for group in self.groups:
                kill_group(group, signal.SIGKILL)
            return
        while orphans := children():
            for pid in orphans:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def become(argv: list[bytes], variables: dict[bytes, bytes], streams: list[int]) -> NoReturn:
    try:
        os.setsid()
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored, signal.SIG_DFL)
        os.execvpe(argv[0], argv, variables)
    except (OSError, ValueError) as error:
        os.write(2, b"%s: %s\n" % (argv[0], str(error).encode()))
    finally:
        os._exit(127)


def feed(pipe: int, data: bytes) -> None:
    with suppress(OSError), open(pipe, "wb") as stream:
        stream.write(data)


def kill_group(group: int, number: int) -> bool:
    with suppress(OSError):
        os.killpg(group, number)
        return True
    return False


def children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found


def accept(server: socket.socket, path: str) -> None:
    while True:
        with suppress(OSError):
            client, upstream = server.accept()[0], socket.socket(socket.AF_UNIX)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with suppress(OSError):  # the relay then hangs up on the client
                upstream.connect(path)
            _thread.start_new_thread(relay, (client, upstream))
            _thread.start_new_thread(relay, (upstream, client))
            del client, upstream  # they close when both relays have ended


def relay(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(2**16):
            target.sendall(chunk)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def main() -> None:
    if sys.platform == "linux":
        prctl = ctypes.CDLL(None).prctl
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)  # or /proc/1/fd would give the agent this process's stdin
        prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    supervisor = Supervisor()
    try:
        with suppress(SystemExit, BrokenPipeError):
            supervisor.serve()
    finally:
        if os.getpid() != 1:
            supervisor.kill_descendants()
    os._exit(0)


if __name__ == "__main__":
    main()
