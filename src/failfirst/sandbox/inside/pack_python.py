"""Copies the running Python into a folder from which it runs on any Linux of the same processor.

The copy has its own loader and C library. The folders `bin` and `lib` of the result are the usual ones.
"""

import ctypes
import os
import shutil
import sqlite3
import sys
from http import client
from pathlib import Path

_USED = (ctypes, sqlite3, client)  # importing them has loaded their libraries
_UNUSED = (
    "*-packages",
    "test",
    "tests",
    "config-*",
    "idlelib",
    "tkinter",
    "lib2to3",
    "ensurepip",
    "*.opt-?.pyc",
)


def pack(folder: Path) -> None:
    library = Path(os.__file__).parent
    shutil.copytree(library, folder / "lib" / library.name, ignore=shutil.ignore_patterns(*_UNUSED))
    if library.parent.name != "lib":  # Fedora's Python looks in lib64
        (folder / library.parent.name).symlink_to("lib")
    (folder / "bin").mkdir()
    shutil.copy(sys.executable, folder / "bin/python3")
    mapped = {Path(line.split()[-1]) for line in Path("/proc/self/maps").read_text().splitlines()}
    for path in mapped:
        if path.name.startswith("ld-") and path.is_file():
            shutil.copy(path, folder / "bin/loader")
        elif ".so" in path.name and path.is_file() and library not in path.parents:
            # A library is asked for by the name of a link to it.
            for name in path.parent.glob("*.so*"):
                if (name.resolve() == path and name.suffix != ".so") or name == path:
                    shutil.copy(path, folder / "lib" / name.name)


if __name__ == "__main__":
    pack(Path(sys.argv[1]))
