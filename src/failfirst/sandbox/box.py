"""A running sandbox, seen from outside."""

import asyncio
import marshal
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import Any

from failfirst.errors import TrialError
from failfirst.files import MIB, parse_json
from failfirst.sandbox.backends import BACKENDS, FOLDERS, Access, Backend, Launch
from failfirst.sandbox.scripts import Script

SHELL_NAME = "failfirst"  # how the shell signs its own complaints
KEEP = 16 * MIB  # of each stream: its first and its last half
PROBE_TIMEOUT = 60
_PATIENCE = 60  # seconds for the supervisor itself to answer
Variables = Mapping[str, str]


@dataclass(frozen=True)
class Finished:
    code: int | None  # None if it was still running
    stdout: str
    stderr: str

    @property
    def tail(self) -> str:
        """The end of the output, for a message."""
        return "\n".join(filter(None, (self.stdout.strip()[-600:], self.stderr.strip()[-600:])))

    @property
    def summary(self) -> str:
        ending = "ran out of time" if self.code is None else f"exit code {self.code}"
        return f"{ending}: {self.tail}" if self.tail else ending

    @property
    def missing_program(self) -> bool:
        """The command line itself names a program that is not installed, which no agent can have caused."""
        return self.code != 0 and any(
            line.startswith(f"{SHELL_NAME}: ") and line.endswith(": command not found")
            for line in self.stderr.splitlines()
        )


class Sandbox:
    """Takes one request at a time. `work` and `home` are host paths; read them through a Tree."""

    def __init__(self, folder: Path, launch: Launch, access: Access, process: asyncio.subprocess.Process):
        self.folder, self.work, self.home = folder, folder / "work", folder / "home"
        self.places = launch.places
        self.isolated = bool(launch.wrapper)
        self.model_port = 0
        self._python = launch.python
        self._process = process
        self._variables = {
            "PATH": launch.search_path,
            "HOME": self.places["home"],
            "TMPDIR": self.places["tmp"],
            "LANG": "C.UTF-8",
            "USER": "agent",
            "EMAIL": "agent@localhost",  # git commits without a configuration
            **access.variables,
        }

    async def run(
        self,
        command: Script | Sequence[str],
        timeout: float,
        *,
        stdin: str = "",
        variables: Variables | None = None,
        keep: int = KEEP,
    ) -> Finished:
        """Runs in the work folder. What it leaves in the background lives on, unless the time ran out."""
        request = self._command(command, variables, stdin, keep)
        return _finished(await self._ask("run", timeout, *request, takes=timeout))

    async def start(
        self, command: Script | Sequence[str], *, stdin: str = "", variables: Variables | None = None
    ) -> int:
        return int(await self._ask("start", *self._command(command, variables, stdin, 4096)))

    async def kill(self, pid: int) -> None:
        """Ends what `start` started, with its process group."""
        await self.run(Script(f"kill -KILL -- -{pid}"), PROBE_TIMEOUT)

    async def wait(self, pid: int, timeout: float) -> Finished:
        return _finished(await self._ask("wait", pid, timeout, takes=timeout))

    async def listening(self, port: int) -> bool:
        return bool(await self._ask("listening", port))

    async def probe(self, *arguments: str) -> dict[str, Any]:
        """What inside/probe.py sees, or a `problem`."""
        script = f"{self.places['inside']}/probe.py"
        done = await self.run([*self._python, "-I", "-S", script, *arguments], PROBE_TIMEOUT)
        if done.code is None:
            return {"problem": f"no answer in {PROBE_TIMEOUT} s"}
        if done.code:
            raise TrialError("environment", f"the {arguments[0]} probe failed with {done.summary}")
        try:
            return dict(parse_json(done.stdout))
        except ValueError:
            return {"problem": f"an answer over the limit of {KEEP // MIB} MiB"}

    def _command(
        self, command: Script | Sequence[str], variables: Variables | None, stdin: str, keep: int
    ) -> tuple[Any, ...]:
        if isinstance(command, Script):
            text = command.install(self.folder / "scripts", self.places["scripts"])
            command = ["bash", "--norc", "-c", text, SHELL_NAME]
        merged = {**self._variables, **(variables or {})}
        encoded = {_bytes(name): _bytes(value) for name, value in merged.items()}
        return list(map(_bytes, command)), encoded, _bytes(stdin), keep

    async def _ask(self, name: str, *arguments: Any, takes: float = 0) -> Any:
        stdin, stdout, stderr = self._process.stdin, self._process.stdout, self._process.stderr
        assert stdin and stdout and stderr
        request = marshal.dumps((name, arguments), 4)
        try:
            async with asyncio.timeout(takes + _PATIENCE):
                try:
                    stdin.write(len(request).to_bytes(8) + request)
                    size = int.from_bytes(await stdout.readexactly(8))
                    answer, problem = marshal.loads(await stdout.readexactly(size))
                except asyncio.IncompleteReadError:
                    last_words = (await stderr.read()).decode(errors="replace").strip()
                    problem = last_words.rpartition("\n")[2] or "it was killed"
        except TimeoutError:
            problem = "it does not answer"
        if problem:
            raise TrialError("environment", f"the sandbox failed: {problem}")
        return answer


@asynccontextmanager
async def open_sandbox(
    folder: Path, backend: Backend, access: Access | None = None
) -> AsyncIterator[Sandbox]:
    """A sandbox around `folder`/work. When the block ends, so has every process in it."""
    access = access or Access()
    for name in FOLDERS:
        (folder / name).mkdir(exist_ok=True)
    launch = BACKENDS[backend](folder, access)
    # bubblewrap dies with the thread that starts it, so this must be the event loop's.
    process = await asyncio.create_subprocess_exec(
        *launch.wrapper,
        *[*launch.python, "-I", "-S", f"{launch.places['inside']}/supervisor.py"],
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        env={},
        cwd=folder / "work",
        start_new_session=True,
    )
    try:
        box = Sandbox(folder, launch, access, process)
        if access.model_socket:
            box.model_port = await box._ask("forward", launch.places["model_socket"], launch.model_port)
        yield box
    finally:
        await _end(process)


async def _end(process: asyncio.subprocess.Process) -> None:
    assert process.stdin
    process.stdin.close()
    try:
        await asyncio.wait_for(process.communicate(), 10)
    except TimeoutError:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _finished(answer: tuple[int | None, bytes, bytes]) -> Finished:
    code, stdout, stderr = answer
    return Finished(code, stdout.decode(errors="replace"), stderr.decode(errors="replace"))
