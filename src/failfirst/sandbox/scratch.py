"""A temporary folder that goes away even when its owner is killed."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

_PREFIX = "failfirst-work-"
# Neither chmod -R nor rm -r follows a link. The retries outlast processes that are still dying.
_REMOVE = 'for try in 1 2 3 4 5; do rm -rf "$1" && exit; chmod -R u+rwx "$1"; sleep 0.1; done'


@asynccontextmanager
async def scratch_folder() -> AsyncIterator[Path]:
    """Yields a new folder. A child process removes it when this one ends, or else the next run does."""
    await asyncio.to_thread(_sweep)
    draft = Path(tempfile.mkdtemp(prefix="failfirst-new-")).resolve()
    lock = os.open(draft, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)  # before it gets the name that a sweep looks for
    folder = draft.rename(draft.with_name(draft.name.replace("failfirst-new-", _PREFIX)))
    janitor = _shell(f"read line; {_REMOVE}", folder)
    try:
        yield folder
    finally:
        try:
            await asyncio.to_thread(janitor.communicate, b"\n")
        finally:
            os.close(lock)


def remove(folder: Path) -> None:
    """Removes a folder in which nothing runs any more, whatever its modes and depth."""
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        _shell(_REMOVE, folder).communicate()


def _shell(script: str, folder: Path) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", script, "janitor", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.defpath},
        start_new_session=True,
    )


def _sweep() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # in use, or someone else's
            lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(lock).st_uid == os.getuid():
                    remove(folder)
            finally:
                os.close(lock)
