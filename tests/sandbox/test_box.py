import asyncio
import socket
import tempfile
from pathlib import Path

import pytest

from failfirst.errors import TrialError
from failfirst.sandbox import bubblewrap
from failfirst.sandbox.access import Access, Limits
from failfirst.sandbox.availability import sandbox_problem
from failfirst.sandbox.box import open_sandbox
from failfirst.sandbox.scripts import Script
from tests.support.environments import is_running, write_tree

both = pytest.mark.parametrize("backend", ["bwrap", "none"])


async def shell(box, command, timeout=20, **options):
    return await box.run(Script(command), timeout, **options)


async def test_the_host_is_not_there(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "hunter2")
    write_tree(tmp_path, {"secret": "x"})
    with socket.create_server(("127.0.0.1", 0)) as server:
        async with open_sandbox(tmp_path, "bwrap") as box:
            assert "hunter2" not in (await shell(box, "env; cat /proc/*/environ")).stdout
            assert (await shell(box, f"test -e {tmp_path}/secret -o -e {Path.home()}")).code == 1
            assert (await shell(box, "test -w /usr -o -w / -o -w /proc/sys/kernel/core_pattern")).code == 1
            assert not await box.listening(server.getsockname()[1])
            assert (await shell(box, "ps -e --no-headers | wc -l")).stdout.strip() in ("3", "4")


async def test_the_supervisor_is_out_of_reach(tmp_path):
    async with open_sandbox(tmp_path, "bwrap") as box:
        await shell(box, "for signal in INT TERM STOP KILL; do kill -$signal 1; done")
        assert "Permission denied" in (await shell(box, ": < /proc/1/fd/0")).stderr
        assert (await shell(box, "echo alive")).stdout == "alive\n"


@both
async def test_a_background_process_lives_as_long_as_the_sandbox(tmp_path, backend):
    marker = f"sleeper-{tmp_path}"
    async with open_sandbox(tmp_path, backend) as box:
        done = await shell(box, f"(setsid bash -c 'exec -a {marker} sleep 60' &); sleep 0.1; echo started")
        assert (done.code, done.stdout) == (0, "started\n")
        assert is_running(marker)
    assert not is_running(marker)


@both
async def test_a_timeout_ends_the_command_and_its_children(tmp_path, backend):
    marker = f"sleeper-{tmp_path}"
    async with open_sandbox(tmp_path, backend) as box:
        done = await shell(box, f"echo begun; (exec -a {marker} sleep 60); true", timeout=0.3)
        assert (done.code, done.stdout) == (None, "begun\n")
        await shell(box, "sleep 0.1")
        assert not is_running(marker)


async def test_odd_input_and_output(tmp_path):
    async with open_sandbox(tmp_path, "bwrap") as box:
        flood = await shell(box, "echo first; yes | head -c 20000000; echo last", keep=100)
        assert flood.stdout.startswith("first") and flood.stdout.endswith("last\n")
        assert len(flood.stdout) < 200 and not flood.stderr
        assert (await shell(box, "wc -c", stdin="é" * 500_000)).stdout == "1000000\n"
        assert (await shell(box, "true", stdin="x" * 500_000)).code == 0
        assert (await shell(box, r"printf '\xff'")).stdout == "\ufffd"
        assert (await shell(box, "echo \0")).code == 127
        assert (await shell(box, "kill -9 $$")).code == 137


@both
async def test_an_agent_program_gets_its_files_variables_and_model(tmp_path, backend):
    async def shout(reader, writer):
        writer.write((await reader.read()).upper())
        writer.close()

    write_tree(tmp_path / "program", {"version": "1.0"})
    client = (
        "import socket, sys; s = socket.create_connection(('127.0.0.1', int(sys.argv[1]))); "
        "s.sendall(b'hello'); s.shutdown(socket.SHUT_WR); print(s.makefile().read())"
    )
    with tempfile.TemporaryDirectory() as short:  # a socket's path has 107 bytes at most
        access = Access({"program": tmp_path / "program"}, {"MODE": "test"}, Path(short, "socket"))
        async with (
            await asyncio.start_unix_server(shout, access.model_socket),
            open_sandbox(tmp_path, backend, access) as box,
        ):
            assert (await box.run(["python3", "-c", client, str(box.model_port)], 20)).stdout == "HELLO\n"
            await shell(box, f"echo $MODE $(cat {box.places['program']}/version) > ~/seen")
    assert (box.home / "seen").read_text() == "test 1.0\n"


async def test_a_system_without_python_borrows_this_one(tmp_path, monkeypatch):
    monkeypatch.setattr(bubblewrap, "SYSTEM_PYTHONS", ())
    async with open_sandbox(tmp_path, "bwrap") as box:
        assert (await shell(box, "cat /proc/1/cmdline")).stdout.startswith("/opt/failfirst/python/")
        assert await box.probe("sqlite", ":memory:", "select 7") == {"rows": [[7]]}


async def test_a_sandbox_that_cannot_run_says_why(tmp_path, monkeypatch):
    assert await sandbox_problem() is None
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "not installed" in await sandbox_problem()
    write_tree(
        tmp_path, {"bwrap": "#!/bin/sh\necho 'bwrap: No permissions to create a namespace' >&2; exit 1"}
    )
    (tmp_path / "bwrap").chmod(0o755)
    problem = await sandbox_problem()
    assert "No permissions" in problem and "user namespaces" in problem and "--sandbox none" in problem


@pytest.mark.parametrize("path", ["/Users/ann/my project", "/usr/src/app", "/home/agent/app", "/tmp/app"])
async def test_the_work_folder_is_where_it_is_asked_for(tmp_path, path):
    async with open_sandbox(tmp_path, "bwrap", Access(work_path=path)) as box:
        await shell(box, "pwd > seen")
    assert (box.work / "seen").read_text() == f"{path}\n"


@pytest.mark.parametrize("path", ["/", "/usr", "/etc/app", "app", "C:\\app", "/a/../usr", "/opt"])
async def test_a_path_that_cannot_hold_the_work_folder_is_refused(tmp_path, path):
    with pytest.raises(TrialError, match="cannot be laid out"):
        async with open_sandbox(tmp_path, "bwrap", Access(work_path=path)):
            pass


async def test_the_network_and_lent_files(tmp_path):
    write_tree(tmp_path / "tools", {"greet": "#!/bin/sh\necho hello"})
    (tmp_path / "tools/greet").chmod(0o755)
    access = Access(network=True, lent=[tmp_path / "tools"], search_path=[str(tmp_path / "tools")])
    with socket.create_server(("127.0.0.1", 0)) as server:
        async with open_sandbox(tmp_path, "bwrap", access) as box:
            assert await box.listening(server.getsockname()[1])
            assert (await shell(box, "greet")).stdout == "hello\n"
            assert "Read-only" in (await shell(box, f"touch {tmp_path}/tools/new")).stderr


@both
@pytest.mark.parametrize(
    ("limit", "command"),
    [
        ("memory", "python3 -c 'import time; kept = b\"x\" * 2**27; time.sleep(60)'"),
        ("disk", "head -c 3000000 /dev/zero > big; head -c 3000000 /dev/zero > ~/big"),
        ("processes", "for n in {1..30}; do sleep 60 & done; wait"),
    ],
)
async def test_a_limit_stops_what_exceeds_it(tmp_path, backend, limit, command):
    write_tree(tmp_path / "work", {"installed": "x" * 6_000_000})
    limits = Limits(memory=2**26, disk=5_000_000, processes=20)
    async with open_sandbox(tmp_path, backend, Access(limits=limits)) as box:
        assert (await shell(box, "python3 -c 'print(1)' > small")).code == 0
        assert not box.over_limit
        assert (await shell(box, command)).code is not None
        assert box.over_limit == limit
