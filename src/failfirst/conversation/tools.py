"""Tool definitions: read from the vendors' shapes, or inferred from recorded calls."""

from collections.abc import Container, Iterable
from typing import Any

from msgspec.structs import replace

from failfirst.conversation.messages import UNPARSED, Message, Tool

_SCHEMA_KEYS = ("input_schema", "parameters", "inputSchema", "parametersJsonSchema")
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
_JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


def parse_tools(raw: Any) -> list[Tool]:
    """A list in OpenAI, Anthropic or MCP shape, bare or under `tools`. Raises ValueError."""
    match raw:
        case {"result": {"tools": tools}} | {"tools": tools}:
            raw = tools
    if not isinstance(raw, list):
        raise ValueError("expected a list of tools, or an object with a `tools` list")
    return [_parse_tool(entry, number) for number, entry in enumerate(raw, 1)]


def offered_tools(entries: list[Any], called: Container[str] = ()) -> list[Tool]:
    """Those of an agent's own request, out of their groups. Of two with one name, the later counts.

    A tool that the vendor runs has no name. A deferred one is hidden until the model has asked for it.
    """
    tools: list[Tool] = []
    for entry in entries:
        if group := entry.get("tools") or entry.get("functionDeclarations"):
            tools += offered_tools(group, called)
        elif "name" in entry.get("function", entry):
            tool = _parse_tool(entry, len(tools) + 1)
            if not (entry.get("defer_loading") or entry.get("deferLoading")) or tool.name in called:
                free = entry.get("type") == "custom" and "input_schema" not in entry
                tools.append(replace(tool, input_schema=_FREE_TEXT) if free else tool)
    return list({tool.name: tool for tool in tools}.values())


def _parse_tool(entry: Any, number: int) -> Tool:
    body = entry.get("function", entry) if isinstance(entry, dict) else None
    if not isinstance(body, dict) or not isinstance(body.get("name"), str):
        raise ValueError(f"tool {number} has no name")
    schema = next((body[key] for key in _SCHEMA_KEYS if body.get(key)), {"type": "object", "properties": {}})
    if not isinstance(schema, dict):
        raise ValueError(f"the schema of tool {body['name']} is not an object")
    return Tool(body["name"], schema, str(body.get("description") or ""), bool(body.get("strict")))


def infer_tools(messages: Iterable[Message]) -> list[Tool]:
    """A schema for each tool that was called, by name. An argument that was always given is required."""
    seen: dict[str, dict[str, set[str]]] = {}
    always: dict[str, set[str]] = {}
    for message in messages:
        for call in message.calls:
            arguments = seen.setdefault(call.name, {})
            if UNPARSED in call.input:
                continue
            always[call.name] = always.get(call.name, set(call.input)).intersection(call.input)
            for key, value in call.input.items():
                arguments.setdefault(key, set()).add(_JSON_TYPES.get(type(value), "null"))
    return [
        Tool(
            name,
            {
                "type": "object",
                "properties": {key: _property(types) for key, types in seen[name].items()},
                "required": sorted(always.get(name, ())),
            },
        )
        for name in sorted(seen)
    ]


def _property(types: set[str]) -> dict[str, Any]:
    if len(types) > 1 or types == {"null"}:
        return {}
    (kind,) = types
    return {"type": kind, "items": {}} if kind == "array" else {"type": kind}  # OpenAI insists on `items`
