"""Takes the arm's rule files out of the work folder while a command check runs."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from failfirst.sandbox.tree import Tree, open_folder


def rule_paths(rule_files: Mapping[str, str], start: Tree, end: Tree) -> list[str]:
    """Returns the paths of the rule files, and of the exact copies that have been made since the start."""
    contents = {text.encode() for text in rule_files.values() if text.strip()}
    sizes = set(map(len, contents))
    copies = []
    for path, entry in end.entries.items():
        if entry.kind == "file" and entry.size in sizes and path not in start.entries:
            with suppress(OSError):
                if end.read(path, entry.size) in contents:
                    copies.append(path)
    return [*rule_files, *copies]


@contextmanager
def hidden(paths: Sequence[str], work: Path) -> Iterator[None]:
    """Keeps those files beside the work folder, where the sandbox cannot see them. No link is followed."""
    aside = Path(tempfile.mkdtemp(dir=work.parent))
    for number, path in enumerate(paths):
        parent, _, name = path.rpartition("/")
        with suppress(FileNotFoundError, NotADirectoryError), open_folder(work, parent) as folder:
            os.rename(name, aside / str(number), src_dir_fd=folder)
    try:
        yield
    finally:
        for number, path in enumerate(paths):
            parent, _, name = path.rpartition("/")
            with suppress(FileNotFoundError, NotADirectoryError), open_folder(work, parent) as folder:
                os.rename(aside / str(number), name, dst_dir_fd=folder)
