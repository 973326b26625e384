"""Adds entries to the file of checks, and keeps what people wrote there."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from failfirst.authoring.yamltext import flow
from failfirst.files import read_bytes, read_text, write_atomic
from failfirst.suite.strict import listed

_OPENING = """\
# What `failfirst scan` looks for in past chats. Edit it freely, and commit it.
version: 1
"""


def add_entries(path: Path, entries: dict[str, list[dict[str, Any]]]) -> None:
    """Appends the entries to the lists of those names. One under `unchecked` replaces its rule's old one."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.brace_single_entry_mapping_in_flow_sequence = True
    yaml.indent(mapping=2, sequence=4, offset=2)
    text = read_text(path) if path.exists() else _OPENING
    document = yaml.load(text) or yaml.load(f"{text}\nversion: 1\n")
    settled = {entry["rule"] for key in ("checks", "unchecked") for entry in entries.get(key, ())}
    for key in ("checks", "unchecked", "marks"):
        items = listed(document.get(key))
        if key == "unchecked":
            for number in reversed([n for n, item in enumerate(items) if item["rule"] in settled]):
                del items[number]
        for entry in entries.get(key, ()):
            items.append(yaml.load("".join(f"{name}: {flow(value)}\n" for name, value in entry.items())))
        if items:
            document[key] = items
    output = io.StringIO()
    yaml.dump(document, output)
    line_end = "\r\n" if path.exists() and b"\r\n" in read_bytes(path, len(text) * 4 + 4) else "\n"
    write_atomic(path, output.getvalue().replace("\r\n", "\n").replace("\n", line_end).encode())
