"""Real container engines for tests, with small images that are made of this machine's programs."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

IMAGE = "localhost/failfirst-test:python"
BARE_IMAGE = "localhost/failfirst-test:bare"  # bash and BusyBox, but no Python
IS_ROOT = sys.platform == "linux" and os.getuid() == 0
TESTS_DOCKER = bool(os.environ.get("FAILFIRST_TEST_DOCKER"))
_PODMAN = """#!/bin/sh
export HOME={folder} XDG_RUNTIME_DIR={folder}/run
exec setpriv --inh-caps=-all --ambient-caps=-all {podman} \\
    --runtime=runc --storage-driver=overlay --cgroup-manager=cgroupfs --events-backend=none "$@"
"""


def missing_programs(engine):
    needed = {"podman": ["podman", "runc", "setpriv"], "docker": ["docker"]}[engine]
    return [
        name
        for name in [*needed, "busybox", "ldd", "/usr/bin/git", "/usr/bin/python3"]
        if not shutil.which(name)
    ]


@contextmanager
def engine_with_images(engine):
    """Yields a folder for the PATH. Podman gets a store of its own, and Docker is the machine's."""
    with tempfile.TemporaryDirectory(prefix="engine-") as name:
        folder = Path(name)
        for part in ("bin", "run"):
            (folder / part).mkdir(0o700)
        program = folder / "bin" / engine
        if engine == "podman":
            program.write_text(_PODMAN.format(folder=folder, podman=shutil.which("podman")))
            program.chmod(0o755)
        else:
            program.symlink_to(shutil.which("docker"))
        try:
            make_image(program, BARE_IMAGE, [])
            make_image(program, IMAGE, [Path("/usr/bin/git"), *_python_files()])
            yield folder / "bin"
        finally:
            subprocess.run([program, "rmi", "--force", IMAGE, BARE_IMAGE], capture_output=True)
            with suppress(OSError):
                os.kill(int((folder / "run/libpod/tmp/pause.pid").read_text()), signal.SIGKILL)


def make_image(engine, name, files, links=(), variables=()):
    """Imports an image of bash, BusyBox and those files, each at its path and with its libraries."""
    bash, busybox = shutil.which("bash"), shutil.which("busybox")
    programs = [bash, busybox, *(path for path in files if ".so" in path.name or path.parent.name == "bin")]
    linked = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    sources = {str(path): path for path in [*files, *re.findall(r"(/\S+) \(0x", linked)]}
    applets = subprocess.check_output([busybox, "--list"], text=True).split()
    links = {f"/bin/{applet}": "busybox" for applet in applets if applet != "busybox"} | dict(links)
    with tempfile.NamedTemporaryFile(suffix=".tar") as file:
        with tarfile.open(fileobj=file, mode="w", dereference=True) as archive:
            for target, source in (sources | {"/bin/bash": bash, "/bin/busybox": busybox}).items():
                archive.add(source, target, recursive=False, filter=_owned_by_root)
            for path, target in (links | {"/usr/bin/env": "/bin/busybox"}).items():
                link = tarfile.TarInfo(path[1:])
                link.type, link.linkname = tarfile.SYMTYPE, target
                archive.addfile(link)
        file.flush()
        settings = ["--change=ENV PATH=/usr/local/bin:/usr/bin:/bin", "--change=ENV FROM_IMAGE=yes"]
        settings += [f"--change=ENV {key}={value}" for key, value in dict(variables).items()]
        settings += ['--change=ENTRYPOINT ["/bin/false"]', '--change=CMD ["unused"]']
        done = subprocess.run([engine, "import", *settings, file.name, name], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


def containers_of(engine):
    listing = [engine, "ps", "--all", "--quiet", f"--filter=ancestor={IMAGE}"]
    return subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split()


def _python_files():
    where = ["/usr/bin/python3", "-c", "import os; print(os.path.dirname(os.__file__))"]
    library = Path(subprocess.check_output(where, text=True).strip())
    unused = re.compile(r"/(test|config-[^/]*|\w+-packages|lib2to3|pydoc_data|distutils|unittest|idlelib)/")
    files = [path for path in library.rglob("*") if path.is_file() and not unused.search(str(path))]
    return [Path("/usr/bin/python3"), *files]


def _owned_by_root(entry):
    entry.uid = entry.gid = 0
    return entry
