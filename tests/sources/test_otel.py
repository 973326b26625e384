import json
from pathlib import Path

import pytest

from failfirst.conversation.messages import Image, Text, Thinking, ToolResult, ToolUse
from failfirst.errors import InputError
from tests.support.stores import read, warned, write_lines


def said(role, words):
    return {"role": role, "parts": [{"type": "text", "content": words}]}


CALL = {"type": "tool_call", "id": "c", "name": "sh", "arguments": '{"command": "git push"}'}
MESSAGES = [
    said("user", "Commit the fix."),
    {"role": "assistant", "parts": [{"type": "reasoning", "content": "Hm."}, CALL]},
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": {"code": 0}}]},
    said("assistant", "Pushed."),
]
CONTENTS = [
    [Text("Commit the fix.")],
    [Thinking("Hm."), ToolUse("c", "sh", {"command": "git push"})],
    [ToolResult("c", '{"code": 0}')],
    [Text("Pushed.")],
]


def attributes(messages):
    return {
        "gen_ai.request.model": "otel-test",
        "gen_ai.system_instructions": [{"type": "text", "content": "Be brief."}],
        "gen_ai.tool.definitions": [{"type": "function", "name": "sh", "parameters": {"type": "object"}}],
        "gen_ai.input.messages": messages[:-1],
        "gen_ai.output.messages": [{**messages[-1], "finish_reason": "stop"}],
    }


def as_text(messages):
    return {k: v if isinstance(v, str) else json.dumps(v) for k, v in attributes(messages).items()}


def otlp(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": k, "value": otlp(v)} for k, v in value.items()]}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(otlp, value))}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def spans(*chats):
    listed = [{"attributes": otlp(as_text(chat))["kvlistValue"]["values"]} for chat in chats]
    return {"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]}


LOG_RECORD = {"attributes": otlp(attributes(MESSAGES))["kvlistValue"]["values"]}
EXPORTS = {
    "attributes": [attributes(MESSAGES)],
    "span": [{"name": "chat", "attributes": as_text(MESSAGES)}],
    "otlp": [spans(MESSAGES, MESSAGES[:2])],
    "otlp lines": [spans(MESSAGES[:2]), spans(MESSAGES)],
    "log records": [{"resourceLogs": [{"scopeLogs": [{"logRecords": [LOG_RECORD]}]}]}],
}


@pytest.mark.parametrize("lines", [[MESSAGES], [{"messages": MESSAGES}], MESSAGES])
def test_a_bare_list_is_read(lines):
    chat = read(write_lines(Path("a.json"), lines))
    assert (chat.source["kind"], [message.content for message in chat.messages]) == ("otel", CONTENTS)


@pytest.mark.parametrize("form", EXPORTS)
def test_an_export_gives_the_last_call_with_its_prompt_and_tools(form):
    chat = read(write_lines(Path("a.json"), EXPORTS[form]))
    assert [message.content for message in chat.messages] == CONTENTS
    assert (chat.system, chat.model, [tool.name for tool in chat.tools]) == ("Be brief.", "otel-test", ["sh"])
    assert chat.warnings == []


def test_other_chats_and_parts_that_cannot_be_replayed_are_reported():
    image = {"type": "blob", "modality": "image", "mime_type": "image/png", "content": "AAAA"}
    first = {"role": "user", "parts": [image, {"type": "file", "modality": "video", "file_id": "f"}]}
    chat = read(
        write_lines(Path("a.json"), [spans([first, *MESSAGES[1:]], [said("user", "Other"), MESSAGES[3]])])
    )
    assert chat.messages[0].content == [Image({"type": "base64", "media_type": "image/png", "data": "AAAA"})]
    assert warned(chat, "1 model call(s) with another history") and warned(chat, "message 1", "`file`")


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"resourceSpans": []}, "CAPTURE_MESSAGE_CONTENT"),
        ({"gen_ai.input.messages": json.dumps(MESSAGES)[:40]}, "cut short"),
        (
            [MESSAGES[0], {"role": "assistant", "parts": [{"type": "act"}]}],
            "message 2: a part of the type `act`",
        ),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(document, cause):
    with pytest.raises(InputError, match=cause):
        read(write_lines(Path("a.json"), [document]))
