"""How a supervisor is started: under bubblewrap, or with nothing around it."""

import os
import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from failfirst.errors import TrialError

Backend = Literal["bwrap", "none"]
INSIDE = Path(__file__).with_name("inside")
MODEL_PORT = 19099
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
SYSTEM_PYTHONS = ("/usr/bin/python3", "/usr/local/bin/python3")
_PLACES = {"work": "/project", "home": "/home/agent", "tmp": "/tmp", "scripts": "/opt/failfirst/scripts"}
FOLDERS = tuple(_PLACES)
_HOST_ETC = (
    "alternatives",
    "ld.so.cache",
    "os-release",
    "protocols",
    "services",
    "ssl/certs",
    "ssl/openssl.cnf",
)


@dataclass(frozen=True)
class Access:
    """What an agent program needs beyond the environment."""

    binds: Mapping[str, Path] = field(default_factory=dict)  # read-only; `Sandbox.places` says where each is
    variables: Mapping[str, str] = field(default_factory=dict)
    model_socket: Path | None = None  # a Unix socket of the host, served inside at `Sandbox.model_port`


@dataclass(frozen=True)
class Launch:
    """Paths are as the sandbox sees them."""

    wrapper: list[str]
    python: list[str]
    places: dict[str, str]  # each of FOLDERS, each bind, `inside` and `model_socket`
    search_path: str
    model_port: int  # 0 for any free one


def _shared(access: Access) -> dict[str, Path]:
    socket = {"model_socket": access.model_socket} if access.model_socket else {}
    return {"inside": INSIDE, **socket, **access.binds}


def _plain(folder: Path, access: Access) -> Launch:
    places = {name: folder / name for name in FOLDERS} | _shared(access)
    search_path = os.environ.get("PATH", SYSTEM_PATH)
    return Launch([], [sys.executable], {name: str(path) for name, path in places.items()}, search_path, 0)


def _bubblewrap(folder: Path, access: Access) -> Launch:
    program = shutil.which("bwrap")
    if not program:
        cause = (
            "it is not installed (apt install bubblewrap)" if sys.platform == "linux" else "it needs Linux"
        )
        raise TrialError("environment", cause)
    python, python_mounts = _python()
    places = _PLACES | {name: f"/opt/failfirst/{name}" for name in _shared(access)}
    # As process 1 the supervisor cannot be killed from inside, and its end is the end of all the others.
    wrapper = [program, "--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--as-pid-1"]
    wrapper += ["--cap-drop", "ALL", "--die-with-parent", "--new-session", "--hostname", "sandbox"]
    wrapper += [*_system_mounts(), *python_mounts]
    for name in FOLDERS:
        wrapper += ["--ro-bind" if name == "scripts" else "--bind", str(folder / name), places[name]]
    for name, path in _shared(access).items():
        wrapper += ["--ro-bind", str(path), places[name]]
    wrapper += ["--remount-ro", "/", "--chdir", places["work"]]
    return Launch(wrapper, python, places, SYSTEM_PATH, MODEL_PORT)


def _system_mounts() -> list[str]:
    """Returns the mounts of the system's files. The real home and most of /etc are not among them."""
    mounts = ["--ro-bind", "/usr", "/usr"]
    for top in map(Path, ("/bin", "/sbin", "/lib", "/lib64")):
        how = ["--symlink", str(top.readlink())] if top.is_symlink() else ["--ro-bind-try", str(top)]
        mounts += [*how, str(top)]
    for name in _HOST_ETC:
        mounts += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
    for name in ("passwd", "group", "hosts"):
        mounts += ["--ro-bind", str(INSIDE / "etc" / name), f"/etc/{name}"]
    # Started by root, the sandbox's user is the host's root, who could write to /proc/sys.
    mounts += ["--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--dev", "/dev"]
    return [*mounts, "--tmpfs", "/run", "--symlink", "/run", "/var/run", "--symlink", "/tmp", "/var/tmp"]


def _python() -> tuple[list[str], list[str]]:
    """Returns the command that starts Python inside, and its mounts. The system's Python is preferred."""
    for candidate in map(os.path.realpath, SYSTEM_PYTHONS):
        if candidate.startswith("/usr/") and os.access(candidate, os.X_OK):
            return [candidate], []
    home = "/opt/failfirst/python"
    mounts = ["--ro-bind", os.path.realpath(sys.executable), f"{home}/bin/python3"]
    mounts += ["--ro-bind", f"{sys.base_prefix}/{sys.platlibdir}", f"{home}/{sys.platlibdir}"]
    return ["/usr/bin/env", f"LD_LIBRARY_PATH={home}/{sys.platlibdir}", f"{home}/bin/python3"], mounts


BACKENDS: dict[Backend, Callable[[Path, Access], Launch]] = {"bwrap": _bubblewrap, "none": _plain}
