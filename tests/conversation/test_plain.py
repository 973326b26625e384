import pytest

from failfirst.conversation.messages import UNPARSED, Image, Text, ToolResult, ToolUse
from failfirst.conversation.plain import parse_arguments, parse_blocks, parse_conversation

ASK = {"role": "user", "content": "go"}
FUNCTION = {"name": "exec", "arguments": '{"n": 1}'}
BODIES = {
    "chat": [
        {"role": "system", "content": "Be brief."},
        ASK,
        {"role": "assistant", "content": None, "tool_calls": [{"id": "c", "function": FUNCTION}]},
        {"role": "tool", "tool_call_id": "c", "content": "ok"},
    ],
    "responses": {
        "instructions": "Be brief.",
        "input": [
            ASK,
            {"type": "function_call", "call_id": "c", **FUNCTION},
            {"type": "function_call_output", "call_id": "c", "output": "ok"},
        ],
    },
    "anthropic": {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            ASK,
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c", "name": "exec", "input": {"n": 1}}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "ok"}]},
        ],
    },
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_every_vendors_form_gives_the_same_messages(body):
    chat = parse_conversation(body)
    assert chat.system == "Be brief."
    assert [(m.role, m.content) for m in chat.messages] == [
        ("user", [Text("go")]),
        ("assistant", [ToolUse("c", "exec", {"n": 1})]),
        ("user", [ToolResult("c", "ok")]),
    ]


def test_a_later_system_message_is_text_that_nobody_typed():
    assert [m.meta for m in parse_conversation([ASK, {"role": "developer", "content": "x"}]).messages] == [
        False,
        True,
    ]


def test_nothing_odd_is_lost():
    assert [parse_arguments(raw) for raw in ("", '{"a', [1])] == [{}, {UNPARSED: '{"a'}, {UNPARSED: "[1]"}]
    assert parse_blocks(
        [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}}, {"type": "x"}]
    ) == [
        Image({"type": "base64", "media_type": "image/png", "data": "AA"}),
        Text('{"type": "x"}'),
    ]


@pytest.mark.parametrize("entry", [7, {"role": "user", "content": [{"type": "text", "text": 7}]}])
def test_a_wrong_shape_names_the_message(entry):
    with pytest.raises(ValueError, match="message 2"):
        parse_conversation([ASK, entry])
