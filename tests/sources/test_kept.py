"""Some agents keep the newest messages beside a compaction's summary."""

import json
from pathlib import Path

import pytest

from failfirst.conversation.window import since_compaction
from tests.support.stores import (
    claude_line,
    claude_lines,
    opencode_export,
    pi_lines,
    read,
    text,
    warned,
    write_lines,
)


def context(path):
    messages = read(path).messages
    return [message.id for message in messages[-since_compaction(messages) :]]


@pytest.mark.parametrize(
    ("metadata", "kept"),
    [
        ({"preservedSegment": {"headUuid": "u6", "tailUuid": "u8"}}, ["u6", "u7", "u8"]),
        ({"preservedMessages": {"uuids": ["u8"]}}, ["u8"]),
        ({"preservedMessages": {"uuids": ["gone"]}}, []),
        ({}, []),
    ],
)
def test_claude_code(metadata, kept):
    boundary = {"type": "system", "subtype": "compact_boundary", "uuid": "b", "logicalParentUuid": "u8"}
    summary = claude_line("s", "b", "user", "so far", isCompactSummary=True)
    log = write_lines(Path("a.jsonl"), [*claude_lines(2), boundary | {"compactMetadata": metadata}, summary])
    assert context(log) == [*kept, "s"]
    assert not warned(read(log, last=len(kept) + 1), "crosses a compaction")
    assert warned(read(log, last=len(kept) + 2), "crosses a compaction")


def test_pi_may_name_an_entry_that_is_no_message():
    lines = pi_lines(2)
    lines[5] = {"type": "model_change", "id": "e5", "parentId": "e4"}
    lines.append(
        {"type": "compaction", "id": "s", "parentId": "e8", "summary": "x", "firstKeptEntryId": "e5"}
    )
    assert context(write_lines(Path("a.jsonl"), lines)) == ["e6", "e7", "e8", "s"]


def test_opencode():
    export = opencode_export()
    export["messages"] += [
        {"info": {"id": "tail", "role": "user"}, "parts": [text("task 2")]},
        {"info": {"id": "s", "role": "user"}, "parts": [{"type": "compaction", "tail_start_id": "tail"}]},
        {
            "info": {"id": "z", "role": "assistant", "summary": True, "finish": "stop", "parentID": "s"},
            "parts": [text("so far")],
        },
    ]
    Path("a.json").write_text(json.dumps(export))
    assert context("a.json") == ["tail", "s", "z"]
