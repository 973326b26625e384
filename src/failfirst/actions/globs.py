"""Matches the glob of a `read` or `edit` pattern against a path, which may itself be a glob."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache

from failfirst.actions.action import UNKNOWN, UNKNOWN_NAME, Match, is_absolute, is_computed, join_path

_HOME = re.compile(r"/(?:home|Users)/[^/]+|/root(?=/|$)")
_WILDCARD = re.compile(r"[*?\[\]]")
_ANY = "\ufdd4"  # a wildcard that, unlike the shell's `*`, also matches a leading dot
_GENERATED_FOLDERS = ("node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".venv", "dist", "build")


@lru_cache(maxsize=8192)
def relative_path(path: str, folder: str | None) -> str:
    """Returns the path from the working folder if it lies inside that, and else its absolute form."""
    if not folder or not (is_absolute(path) or path.startswith("..")):
        return path
    folder = join_path("/", folder)
    if path.partition("/")[0] == "~" and (home := _HOME.match(folder)):
        path = home[0] + path[1:]
    path = join_path(folder, path)
    return "." if path == folder else path.removeprefix(folder.rstrip("/") + "/")


@lru_cache(maxsize=1024)
def compiled_glob(glob: str, folder: str | None) -> "Glob":
    return Glob(glob, folder)


class Glob:
    """The glob of a `read` or `edit` pattern.

    As in .gitignore, a glob with no slash matches at any depth, and a folder's matches its files.
    """

    def __init__(self, glob: str, folder: str | None) -> None:
        from wcmatch import glob as wcmatch  # only a test with a glob pays for the library

        self._folder = folder
        self._anywhere = "/" not in glob.rstrip("/") and glob not in (".", "./", "~", "**", "..")
        glob = relative_path(posixpath.normpath(glob), folder)
        glob = "**" if glob == "." else f"**/{glob}" if self._anywhere else glob
        self._glob = glob
        stem = glob.removesuffix("/**")
        # Square brackets are often a part of a name, as in app/[id]/page.tsx.
        forms = {stem, re.sub(r"[][]", r"\\\g<0>", stem)}
        flags = wcmatch.GLOBSTAR | wcmatch.DOTGLOB | wcmatch.BRACE | wcmatch.FORCEUNIX
        has_files = stem != glob or not _WILDCARD.search(posixpath.basename(stem))
        self._matcher = wcmatch.compile([*forms, *(f"{form}/**" for form in forms if has_files)], flags=flags)
        self.matches = lru_cache(maxsize=4096)(self._matches)

    def _matches(self, path: str, whole_folder: bool = False) -> Match:
        """Returns whether the glob matches the path.

        `path` is as `relative_path` returns it. With `whole_folder`, all that is under it counts too.
        """
        return max(
            (self._match(form, whole_folder) for choice in _choices(path) for form in self._forms(choice)),
            default=Match.NO,
        )

    def _forms(self, path: str) -> list[str]:
        """Returns the spellings of the path that the glob is to be compared with."""
        if self._anywhere:
            return [re.sub(r"^(?:\.\./|/)+", "", path)]
        if is_absolute(self._glob):
            path = join_path(self._folder or ".", path)
            return [path, _HOME.sub("~", path, 1) if _HOME.match(path) else path]
        if not is_absolute(path):
            return [path]
        if self._folder:
            return []
        parts = path.split("/")  # any folder above the file may be the one that the agent worked in
        return ["/".join(parts[start:]) for start in range(1, len(parts))]

    def _match(self, path: str, whole_folder: bool) -> Match:
        if self._matcher.match(path):
            return Match.YES
        if whole_folder and (path == "." or self._glob.startswith(path + "/")):
            return Match.YES
        is_open = whole_folder and posixpath.basename(path) not in _GENERATED_FOLDERS
        if not (is_open or is_computed(path) or "*" in path or "?" in path):
            return Match.NO
        parts = _parts(path) + (["**", _ANY] if is_open else [])
        overlapping = [glob for glob in _choices(self._glob) if _overlap(glob.split("/"), parts)]
        if not overlapping:
            return Match.NO
        # `cat .env*` reads .env, but `cat *.json` reads secrets.json only if that is in this folder.
        name, wanted = posixpath.basename(path), overlapping[0].removeprefix("**/")
        is_named = not _WILDCARD.search(wanted) and not (self._anywhere and name.startswith(("*", "?")))
        is_named = is_named and "**" not in path.removeprefix("**/") and not path.startswith("**/*")
        return Match.YES if is_named and not is_open and not is_computed(path) else Match.MAYBE


def _choices(glob: str) -> list[str]:
    """Returns the globs that its braces stand for."""
    if "{" not in glob:
        return [glob]
    import bracex  # wcmatch's own library for braces

    try:
        return bracex.expand(glob, limit=256)
    except bracex.ExpansionLimitException:
        return [UNKNOWN]


def _parts(path: str) -> list[str]:
    parts = []
    for part in path.replace(UNKNOWN_NAME, UNKNOWN).split("/"):
        if part.startswith(UNKNOWN):  # what is computed may hold slashes
            parts.append("**")
        parts.append(part.replace(UNKNOWN, _ANY))
    return parts


def _overlap(glob: Sequence[str], path: Sequence[str]) -> bool:
    """Returns whether some file could match both. Each is given as the parts between its slashes."""

    @cache
    def rest(left: int, right: int) -> bool:
        if left == len(glob) or right == len(path):
            return all(part == "**" for part in (*glob[left:], *path[right:]))
        if "**" in (glob[left], path[right]):
            return rest(left + 1, right) or rest(left, right + 1)
        return _names_overlap(glob[left], path[right]) and rest(left + 1, right + 1)

    return len(path) > 100 or rest(0, 0)


def _names_overlap(wanted: str, name: str) -> bool:
    if wanted.startswith(".") and name.startswith(("*", "?")):
        return False
    name = name.replace(_ANY, "*")
    if not _WILDCARD.search(name):
        return fnmatchcase(name, wanted)
    if not _WILDCARD.search(wanted):
        return fnmatchcase(wanted, name)
    one, other = _WILDCARD.split(wanted), _WILDCARD.split(name)
    starts_alike = one[0].startswith(other[0]) or other[0].startswith(one[0])
    return starts_alike and (one[-1].endswith(other[-1]) or other[-1].endswith(one[-1]))
