"""The `run` command that starts a container."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass, field

from failfirst.sandbox.access import Mount
from failfirst.sandbox.containers.engine import Engine

_TEMPORARY = ("/tmp", "/var/tmp", "/run")  # in memory, since a shared folder cannot hold a Unix socket


@dataclass(frozen=True)
class Tool:
    """A program in a container, with the mounts that bring it there."""

    command: list[str]
    mounts: list[Mount] = field(default_factory=list)


def run_options(engine: Engine, mounts: Iterable[Mount] = (), network: bool = False) -> list[str]:
    """Returns the arguments from `run` up to the image. The container can write only where bubblewrap can."""
    options = ["run", "--rm", "--pull=never", "--read-only", "--init=false", "--no-healthcheck"]
    options += ["--user={}:{}".format(*engine.user), "--cap-drop=ALL", "--security-opt=no-new-privileges"]
    options += ["--security-opt=label=disable"]  # or SELinux would deny the mounts
    options += ["--log-driver=none"]  # or all that the agent and its model say would be kept
    if network:
        options += ["--network=host"]
    else:
        options += ["--network=none", "--hostname=sandbox", "--add-host=sandbox:127.0.0.1"]
    if engine.is_podman:
        options += ["--http-proxy=false", "--detach-keys="]  # it looks for those keys in any input
    if engine.is_podman and engine.user[0] == 0:
        options += ["--cap-add=SETFCAP"]  # with which the supervisor stops being root
    options += [f"--tmpfs={path}:rw,exec,mode=1777" for path in _TEMPORARY]
    return [*options, *(f"--mount={_mount(mount)}" for mount in mounts)]


def _mount(mount: Mount) -> str:
    """Returns the value of `--mount`, which is a line of CSV."""
    fields = ["type=bind", f"source={mount.source.resolve()}", f"target={mount.target}"]
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(fields if mount.writable else [*fields, "readonly"])
    return line.getvalue()
