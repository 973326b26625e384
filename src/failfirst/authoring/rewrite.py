"""`expand --write`: a new fixture beside the old, and then the test is switched to it in one step.

The old fixture stays, since other tests may use it. Of the test's text only the values change.
A history that names no source stays whole, and the test gets `last`.
"""

import json
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path, PurePosixPath

from msgspec.structs import replace
from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from failfirst.chats.dump import window_fixture
from failfirst.conversation.fixture import encode_fixture
from failfirst.conversation.messages import Conversation
from failfirst.errors import InputError
from failfirst.experiments.expand import ExpandRun
from failfirst.files import MAX_TEXT_BYTES, read_bytes, shown, write_atomic
from failfirst.store.results import Expansion
from failfirst.trials.history.plan import HistoryPlan


def write_expansion(expand_run: ExpandRun, expansion: Expansion) -> Expansion:
    """Changes nothing unless another window than the test's own was found."""
    length = expansion.minimum_failing_length
    if length is None or length == expansion.start:
        return expansion
    return replace(expansion, written=shown(_write_window(expand_run.plan, expand_run.whole, length)))


def _write_window(plan: HistoryPlan, whole: Conversation, length: int) -> Path:
    test = plan.test
    name = test.file.turns.history_file
    assert name
    old = test.locate(name)
    if whole is plan.fixture and "digest" not in whole.source:  # a part of it could not find the rest again
        write_atomic(test.path, _rewritten(test.path, {"last": str(length)}))
        return old
    window = window_fixture(whole, length)
    if not (test.tools_path or window.tools):  # the older calls must not change what the model is offered
        window = replace(window, inferred_tools=plan.tools)
    data = encode_fixture(window)
    new = next(path for path in _names(old, length) if not path.exists() or path.read_bytes() == data)
    values = {"history_file": _scalar(str(PurePosixPath(name).with_name(new.name)))}
    text = _rewritten(test.path, values | ({"last": str(length)} if test.file.last else {}))
    write_atomic(new, data)
    write_atomic(test.path, text)
    return new


def _rewritten(path: Path, values: dict[str, str]) -> bytes:
    """The test's text with those values. Only `last` may be new."""
    text = read_bytes(path, MAX_TEXT_BYTES).decode(errors="surrogateescape")
    root = YAML(typ="safe", pure=True).compose(text)
    nodes = {key: node for key, node in _values(root) if key in values}
    edits = []
    for key, value in values.items():
        if key == "last" and key not in nodes:
            before = root.value[-1][0].start_mark
            newline = "\r\n" if "\r\n" in text else "\n"
            gap = ", " if root.flow_style else newline + " " * before.column
            edits.append((before.index, before.index, f"last: {value}{gap}"))
            continue
        node = nodes.get(key)
        start, end = (node.start_mark.index, node.end_mark.index) if isinstance(node, ScalarNode) else (0, 0)
        if start == end or text[start] in "&|>":
            raise InputError(f"{shown(path)}: `history_file` and `last` must be plain values for --write")
        edits.append((start, end, value))
    for start, end, value in sorted(edits, reverse=True):
        text = text[:start] + value + text[end:]
    return text.encode(errors="surrogateescape")


def _names(old: Path, length: int) -> Iterator[Path]:
    stem = re.sub(r"\.last\d+(-\d+)?$", "", old.stem)
    return (old.with_name(f"{stem}.last{length}{f'-{n}' * (n > 1)}.json") for n in count(1))


def _values(mapping: Node) -> Iterator[tuple[str, Node]]:
    for key, node in mapping.value:
        if key.value == "input" and isinstance(node, MappingNode):
            yield from _values(node)
        yield key.value, node


def _scalar(text: str) -> str:
    return text if re.fullmatch(r"[\w./][\w./-]*", text) else json.dumps(text, ensure_ascii=False)
