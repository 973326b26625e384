import json
from pathlib import Path

import pytest

from failfirst.errors import InputError
from tests.support.stores import (
    claude_line,
    claude_lines,
    ids,
    read,
    result,
    text,
    texts,
    use,
    warned,
    write_lines,
)

LOG = Path("s1.jsonl")


def attachment(uuid, parent, kind, line=None, **data):
    return {
        "parentUuid": parent,
        "type": "attachment",
        "uuid": uuid,
        "attachment": {"type": kind, **data},
        **(line or {}),
    }


def test_parallel_calls_stand_together_before_their_results():
    lines = [
        claude_line("p", None, "user", "go"),
        claude_line("a1", "p", "assistant", [use("c1")], reply="m"),
        claude_line("r1", "a1", "user", [result("c1")]),
        claude_line("a2", "a1", "assistant", [use("c2")], reply="m"),
        claude_line("r2", "a2", "user", [result("c2")]),
        claude_line("z", "r1", "assistant", [text("done")]),
    ]
    assert ids(read(write_lines(LOG, lines))) == ["p", "a1", "a2", "r1", "r2", "z"]
    window = read(LOG, last=2)
    assert (ids(window), window.opener.id, window.older) == (["a1", "a2", "r1", "r2", "z"], "p", 1)


def test_a_rewound_branch_is_named_and_can_be_read():
    write_lines(LOG, [*claude_lines(2), claude_line("again", "u4", "user", "try again")])
    chat = read(LOG)
    assert ids(chat) == ["u1", "u2", "u3", "u4", "again"]
    assert warned(chat, "s1.jsonl:5", "4 message(s)", "--end u8")
    assert ids(read(LOG, "u5", "u8")) == ["u5", "u6", "u7", "u8"]


def test_a_compaction_is_crossed_and_marked():
    boundary = {"type": "system", "subtype": "compact_boundary", "uuid": "b", "parentUuid": None}
    summary = claude_line("s", "b", "user", "So far...", isCompactSummary=True)
    chat = read(write_lines(LOG, [*claude_lines(1), {**boundary, "logicalParentUuid": "u4"}, summary]))
    assert [(m.id, m.compaction, m.meta) for m in chat.messages[-2:]] == [
        ("u4", False, False),
        ("s", True, True),
    ]
    assert warned(chat, "crosses a compaction")


def test_attachments_reach_the_fixture_as_the_model_saw_them():
    tools = [{"name": "Bash", "description": "Runs", "schema": {"input_schema": {"type": "object"}}}]
    rendered = {"rendered": [{"content": "<system-reminder>exact</system-reminder>"}]}
    lines = [
        attachment(
            "i", None, "instructions", files=[{"path": "/p/CLAUDE.md", "type": "Project", "content": "Rule"}]
        ),
        attachment("n", "i", "nested_memory", path="/p/a/CLAUDE.md", content={"content": "Inner"}),
        attachment("s", "n", "prompt_snapshot", systemPrompt=["One", "Two"], tools=tools),
        attachment("r", "s", "date", line=rendered),
        attachment("x", "r", "novelty"),
        attachment("q", "x", "queued_command", prompt="also this", commandMode="prompt"),
        claude_line("c", "q", "user", "<local-command-stdout>ok</local-command-stdout>"),
        claude_line("a", "c", "assistant", [text("hi")]),
    ]
    chat = read(write_lines(LOG, lines))
    assert chat.messages[0].text == (
        "<system-reminder>\nContents of /p/CLAUDE.md (project instructions, checked into the codebase):"
        "\n\nRule\n</system-reminder>"
    )
    assert "Contents of /p/a/CLAUDE.md:" in chat.messages[1].text
    assert chat.messages[2].text == rendered["rendered"][0]["content"]
    assert [m.id for m in chat.messages if m.meta] == ["i", "n", "r", "c"]
    assert (chat.system, chat.model, chat.inferred_tools) == ("One\n\nTwo", "claude-test", [])
    assert chat.tools[0].input_schema == {"type": "object"}
    assert warned(chat, "1 novelty attachment")


def test_a_locally_written_error_is_no_reply():
    lines = claude_lines(2)
    lines[3]["message"]["model"] = "<synthetic>"
    assert "done 1" not in texts(read(write_lines(LOG, lines)))


def test_tools_are_inferred_from_outside_the_window_too():
    chat = read(write_lines(LOG, claude_lines(2)), last=1)
    assert [(tool.name, tool.input_schema["required"]) for tool in chat.inferred_tools] == [
        ("exec", ["command"])
    ]


def test_the_start_of_a_long_id_is_enough():
    write_lines(LOG, [claude_line(f"{n}abc-0000-1111-2222", None, "user", n) for n in "12"])
    assert texts(read(LOG, "2abc")) == ["2"]
    with pytest.raises(InputError, match="no message 3abc"):
        read(LOG, "3abc")


@pytest.mark.parametrize("place", ["s1/subagents/deeper/agent-x1.jsonl", "agent-x1.jsonl", "s1.jsonl"])
def test_a_thread_is_found_in_every_layout(place):
    main = [
        claude_line("p", None, "user", "go"),
        claude_line("a", "p", "assistant", [use("t", "Agent", prompt="task 1", subagent_type="alex")]),
    ]
    write_lines(LOG, main)
    child = claude_lines(1, isSidechain=True, agentId="x1")
    write_lines(Path(place), main + child if place == LOG.name else child)
    assert ids(read(LOG)) == ["p", "a"]
    for name in ("Alex", "x1", "x"):
        thread = read(LOG, thread=name)
        assert ids(thread) == ["u1", "u2", "u3", "u4"]
        assert thread.source.items() >= {"chat": "s1", "thread": "x1", "path": "s1.jsonl"}.items()
    with pytest.raises(InputError, match="no thread named bob; give the id of one of: x1 alex"):
        read(LOG, thread="bob")


def test_a_sidecar_names_a_thread():
    write_lines(LOG, claude_lines(1))
    child = write_lines(Path("s1/subagents/agent-x.jsonl"), claude_lines(1, isSidechain=True))
    child.with_suffix(".meta.json").write_text(json.dumps({"agentType": "reviewer"}))
    assert read(LOG, thread="reviewer").source["thread"] == "x"


def test_a_fork_starts_with_the_history_of_its_parent():
    write_lines(LOG, claude_lines(2))
    reference = {"type": "fork-context-ref", "agentId": "x", "parentSessionId": "s1", "parentLastUuid": "u4"}
    own = [
        claude_line("f1", None, "user", "audit", isSidechain=True, agentId="x"),
        claude_line("f2", "f1", "assistant", [text("fine")], isSidechain=True, agentId="x"),
    ]
    fork = write_lines(Path("s1/subagents/agent-x.jsonl"), [reference, *own])
    assert texts(read(LOG, thread="x")) == ["task 1", "done 1", "audit", "fine"]
    assert texts(read(LOG, thread="x", package=True)) == ["audit", "fine"]
    for broken in ({"parentLastUuid": "gone"}, {"parentSessionId": "gone"}):
        chat = read(write_lines(fork, [reference | broken, *own]))
        assert texts(chat) == ["audit", "fine"]
        assert warned(chat, "agent-x.jsonl:1", "not found")


def test_results_that_were_replaced_by_a_preview_are_reported():
    line = {"type": "content-replacement", "replacements": [{"toolUseId": "c1", "replacement": "cut"}]}
    assert warned(read(write_lines(LOG, [*claude_lines(1), line])), ":5:", "older results")
