"""Makes the repository of `git: true` look as a chat had left it: on its branch, with work uncommitted."""

import os
from collections.abc import Mapping
from pathlib import Path

from failfirst.trials.environment.files import File
from failfirst.trials.environment.repository import plain_git


def leave_as_in_chat(work: Path, committed: Mapping[str, File | None], branch: str | None) -> None:
    """Changes what is staged for the one commit, and the branch that it will be made on."""
    if committed:
        _unstage_patch(work, committed)
    if branch:
        plain_git(work, "symbolic-ref", "HEAD", f"refs/heads/{branch}")


def _unstage_patch(work: Path, committed: Mapping[str, File | None]) -> None:
    """Stages each file that `patch` changed as it was before, so that the commit lacks the patch."""
    entries = []
    for path, file in committed.items():
        content = file.content if file else b""
        digest = plain_git(work, "hash-object", "-w", "--stdin", stdin=content).strip()
        entries.append(b"%o %s\t%s\0" % (_mode(file), digest, os.fsencode(path)))
    # Removals come first, since a file may have taken the place of a folder.
    plain_git(work, "update-index", "-z", "--index-info", stdin=b"".join(sorted(entries)))


def _mode(file: File | None) -> int:
    """Returns git's mode for the file. Mode 0 takes a path out of the index."""
    if not file:
        return 0
    if file.kind == "link":
        return 0o120000
    return 0o100755 if file.mode & 0o100 else 0o100644
