"""The front matter and the globs with which a rule file is limited to some paths."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from failfirst.errors import InputError
from failfirst.files import read_text

_FRONT_MATTER = re.compile(r"---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n\s*|\Z)")
_ITEM = re.compile(r"(?:\{[^{}]*\}|[^,\n])+")  # a comma inside braces belongs to the glob


def body_of(text: str) -> str:
    """Returns the text without its front matter."""
    found = _FRONT_MATTER.match(text)
    return text[found.end() :] if found else text


def listed_under(text: str, key: str) -> list[str]:
    """Returns the items that a key of the front matter has.

    This is not read as YAML, because agents also accept `paths: **/*.py`, which YAML refuses.
    """
    found = _FRONT_MATTER.match(text)
    value = found and re.search(rf"^{key}:(.*(?:\n[ \t#-].*)*)", found[1], re.MULTILINE)
    if not value:
        return []
    items = re.sub(r"(?m)(?:^|[ \t])#.*|^[ \t]*- ", "", value[1]).strip()
    if items.startswith("[") and items.endswith("]"):
        items = items[1:-1]
    return list(filter(None, (item.strip().strip("\"'") for item in _ITEM.findall(items))))


def matches(patterns: Iterable[str], path: str) -> bool:
    """Returns whether the patterns, read as in .gitignore, cover a relative path."""
    from wcmatch import glob  # slow to import

    covered = False
    for pattern in patterns:
        bare = pattern.removeprefix("!").rstrip("/")
        anchored = bare.removeprefix("/") if "/" in bare else f"**/{bare}"
        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE
        if bare and glob.globmatch(path, [anchored, f"{anchored}/**"], flags=flags):
            covered = not pattern.startswith("!")
    return covered


def json_setting(path: Path, *keys: str) -> list[str]:
    """Returns the texts under those keys of an agent's settings file. A file that is not JSON has none."""
    try:
        value: Any = json.loads(read_text(path))
        for key in keys:
            value = value[key]
    except (InputError, ValueError, LookupError, TypeError):
        return []
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]
