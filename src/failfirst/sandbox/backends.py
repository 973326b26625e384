"""The back ends, each of which starts a supervisor in its own way."""

import os
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Literal

from failfirst.sandbox import bubblewrap
from failfirst.sandbox.access import FOLDERS, INSIDE, SYSTEM_PATH, Access, Launch, Limits, path_problem

__all__ = ["BACKENDS", "Access", "Backend", "Limits", "path_problem", "system_of"]

Backend = Literal["bwrap", "none"]


async def _plain(folder: Path, access: Access) -> Launch:
    places = {name: folder / name for name in FOLDERS} | {"inside": INSIDE, **access.binds}
    variables = {"PATH": os.environ.get("PATH", SYSTEM_PATH)}
    return Launch([], [sys.executable], {name: path.as_posix() for name, path in places.items()}, variables)


BACKENDS: dict[Backend, Callable[[Path, Access], Awaitable[Launch]]] = {
    "bwrap": bubblewrap.launch,
    "none": _plain,
}


async def system_of(backend: Backend, access: Access) -> str:
    """Returns a text that differs between systems on which what was installed cannot be shared."""
    return backend
