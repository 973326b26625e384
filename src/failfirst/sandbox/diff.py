"""What an agent changed in its work folder, as a unified diff."""

import difflib
import itertools
import re
from collections.abc import Iterator, Mapping

from failfirst.sandbox.tree import Entry, Tree

MAX_FILE_BYTES = 2**18
MAX_CHARACTERS = 2**16
MAX_FILE_LINES = 200
_WINDOW = 1000  # lines that are compared of a long file with many changes
_FEW_CHANGES = 50
NOISE = frozenset({".git", "__pycache__", ".pytest_cache"})


def diff(template: Tree, start: Tree, end: Tree, added: Mapping[str, str]) -> str:
    """Compares `end` with `start`, whose content is that of `template` and the `added` files."""
    lines, size = [], 0
    paths = [
        path
        for path in sorted(start.entries.keys() | end.entries.keys())
        if start.entries.get(path) != end.entries.get(path) and NOISE.isdisjoint(path.split("/"))
    ]
    # Changed and removed files first, so that an installed package cannot crowd them out.
    for done, path in enumerate(sorted(paths, key=lambda path: path not in start.entries)):
        if size > MAX_CHARACTERS:
            lines.append(f"[{len(paths) - done:,} more paths]")
            break
        for line in _change(path, template, start, end, added):
            lines.append(line[:500])
            size += len(lines[-1])
    return "".join(f"{line}\n" for line in lines).encode(errors="replace").decode()


def _change(path: str, template: Tree, start: Tree, end: Tree, added: Mapping[str, str]) -> Iterator[str]:
    old, new = start.entries.get(path), end.entries.get(path)
    if {entry.kind for entry in (old, new) if entry} == {"folder"}:
        return
    before = added[path] if path in added else _text(template, path) if old else ""
    after = _text(end, path) if new else ""
    if before is not None and after is not None and before != after:
        names = f"a/{path}" if old else "/dev/null", f"b/{path}" if new else "/dev/null"
        yield from _unified(_lines(before), _lines(after), *names)
    elif _shape(old) != _shape(new):
        yield f"{path or '.'}: {_shape(old)}, now {_shape(new)}"
    elif None in (before, after) and template.describe(path) != end.describe(path, template.describe(path)):
        yield f"{path}: content changed"


def _unified(old: list[str], new: list[str], old_name: str, new_name: str) -> list[str]:
    """Returns the start of the diff. Of a long file with many changes, only a part is compared."""
    breaks = set(itertools.pairwise(new)) ^ set(itertools.pairwise(old))
    has_repeats = len(set(new)) < len(new) / 4
    if min(len(old), len(new)) <= _WINDOW or (len(breaks) <= _FEW_CHANGES and not has_repeats):
        lines = list(difflib.unified_diff(old, new, old_name, new_name, lineterm=""))
        if len(lines) <= MAX_FILE_LINES:
            return lines
        return [*lines[:MAX_FILE_LINES], f"[{len(lines) - MAX_FILE_LINES:,} more lines]"]
    same = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
    start = max(0, same - 3)
    window = slice(start, start + _WINDOW)
    lines = list(difflib.unified_diff(old[window], new[window], old_name, new_name, lineterm=""))

    def renumbered(line: str) -> str:
        return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + start), line)

    shown = [renumbered(line) if line.startswith("@@") else line for line in lines[:MAX_FILE_LINES]]
    return [*shown, f"[only the first changes are shown; {len(old):,} lines, now {len(new):,}]"]


def _lines(text: str) -> list[str]:
    *lines, rest = text.split("\n")
    return [*lines, f"{rest}\n\\ No newline at end of file"] if rest else lines


def _shape(entry: Entry | None) -> str:
    if entry and entry.kind == "file":
        return f"{'executable' if entry.executable else 'file'} of {entry.size:,} bytes"
    return "absent" if not entry else f"link to {entry.target}" if entry.target else entry.kind


def _text(tree: Tree, path: str) -> str | None:
    try:
        text = tree.read(path, MAX_FILE_BYTES).decode()
    except (OSError, UnicodeDecodeError):
        return None
    return None if "\0" in text else text
