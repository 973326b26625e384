"""What an agent changed in its work folder, as a unified diff."""

import difflib
from collections.abc import Iterator, Mapping

from failfirst.sandbox.tree import Entry, Tree

MAX_FILE_BYTES = 2**18
MAX_CHARACTERS = 2**16
MAX_FILE_LINES = 200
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
        lines = list(difflib.unified_diff(_lines(before), _lines(after), *names, lineterm=""))
        yield from lines[:MAX_FILE_LINES]
        if len(lines) > MAX_FILE_LINES:
            yield f"[{len(lines) - MAX_FILE_LINES:,} more lines]"
    elif _shape(old) != _shape(new):
        yield f"{path or '.'}: {_shape(old)}, now {_shape(new)}"
    elif None in (before, after) and template.describe(path) != end.describe(path, template.describe(path)):
        yield f"{path}: content changed"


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
