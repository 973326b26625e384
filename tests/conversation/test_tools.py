import pytest

from failfirst.conversation.messages import UNPARSED, Message, Tool, ToolUse
from failfirst.conversation.tools import infer_tools, parse_tools

SCHEMA = {"type": "object", "properties": {"n": {"type": "number"}}}


@pytest.mark.parametrize(
    "raw",
    [
        [{"type": "function", "function": {"name": "t", "parameters": SCHEMA}}],
        {"tools": [{"name": "t", "input_schema": SCHEMA}]},
        {"result": {"tools": [{"name": "t", "inputSchema": SCHEMA}]}},
    ],
)
def test_openai_anthropic_and_mcp_shapes(raw):
    assert parse_tools(raw) == [Tool("t", SCHEMA)]


@pytest.mark.parametrize(
    "raw", [{}, {"result": 1}, [{"description": "x"}], [{"name": "t", "parameters": "x"}]]
)
def test_a_wrong_shape_is_a_value_error(raw):
    with pytest.raises(ValueError, match="tool"):
        parse_tools(raw)


def test_a_schema_is_inferred_from_all_calls():
    inputs = [{"a": "x", "b": 1, "c": []}, {"a": "y", "b": "2"}, {UNPARSED: "{"}]
    (tool,) = infer_tools([Message("1", "assistant", [ToolUse("", "t", each) for each in inputs])])
    assert tool.input_schema["properties"] == {
        "a": {"type": "string"},
        "b": {},
        "c": {"type": "array", "items": {}},
    }
    assert tool.input_schema["required"] == ["a", "b"]
