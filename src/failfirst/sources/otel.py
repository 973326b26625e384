"""OpenTelemetry's GenAI messages: a bare list, or in the attributes of exported spans and log records."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from failfirst.conversation.foreign import is_opentelemetry
from failfirst.conversation.messages import Block, Image, Message, Text, Thinking, ToolResult, ToolUse
from failfirst.conversation.plain import SYSTEM_ROLES, parse_arguments, parse_blocks, parse_message
from failfirst.conversation.tools import parse_tools
from failfirst.errors import InputError
from failfirst.files import parse_json, shown
from failfirst.sources.history import History, checked, dated, seconds, text_or_none, tolerant

KIND = "otel"
Record = dict[str, Any]

_INPUT, _OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"
_TIME = "failfirst.time"  # of the span, kept with its attributes
_EXPORTS = ("resourceSpans", "resourceLogs")
_CONTAINERS = (*_EXPORTS, "scopeSpans", "scopeLogs", "spans", "logRecords", "events")
_UNSENT_PARTS = ("blob", "uri", "file", "server_tool_call", "server_tool_call_response")


def recognises(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else document
    is_export = isinstance(first, dict) and any(key in first for key in _EXPORTS)
    return is_export or any(_model_calls(document))


def read_document(path: Path, document: Any) -> History:
    """Returns the chat of the model call with the most messages, since each call repeats all before it."""
    name = shown(path)
    calls = [(attributes, _entries(attributes, name)) for attributes in _model_calls(document)]
    if not calls:
        raise InputError(
            f"{name}: an OpenTelemetry export without `{_INPUT}`; export again with "
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"
        )
    attributes, entries = max(reversed(calls), key=lambda call: len(call[1]))
    history = History(KIND, text_or_none(attributes.get("gen_ai.conversation.id")) or path.stem, [])
    history.model = text_or_none(
        attributes.get("gen_ai.request.model") or attributes.get("gen_ai.response.model")
    )
    steps = [(len(other), call) for call, other in calls if _is_start_of(other, entries)]
    history.time = attributes.get(_TIME)
    if others := len(calls) - len(steps):
        history.warnings.append(
            f"{name}: {others} model call(s) with another history (another chat, a subagent or a retry) "
            "are left out; export that trace alone to read it"
        )
    instructions = {"role": "system", "parts": _decoded(attributes, "gen_ai.system_instructions", name)}
    messages: list[Message] = []
    system = []
    for number, entry in enumerate([instructions, *entries]):
        place = f"{name}: message {number}"
        with tolerant(history.warnings, place):
            read = _messages(str(number), entry, place, history.warnings)
            found = [_with_time(checked(message), number, steps) for message in read]
            if entry["role"] in SYSTEM_ROLES and not messages:
                system += [message.text for message in found]
            else:
                messages += found
    with tolerant(history.warnings, f"{name}: gen_ai.tool.definitions"):
        tools = _decoded(attributes, "gen_ai.tool.definitions", name)
        # Schemas are recorded only on request, and the calls say more about a tool than its bare name.
        described = parse_tools([tool for tool in tools if tool.get("parameters") or "function" in tool])
        if len(described) == len(tools):
            history.tools = described
        else:
            history.some_tools = described
    history.messages, history.system = messages, "\n\n".join(system) or None
    return history


def _with_time(message: Message, number: int, steps: list[tuple[int, Record]]) -> Message:
    """Dates a message by the first model call that holds it. Each call comes with its count of messages."""
    count, call = min((step for step in steps if step[0] >= number), key=lambda step: step[0])
    return dated(message, call.get(_TIME), call.get("gen_ai.usage.input_tokens") if count == number else 0)


def _time_of(span: Record) -> float | None:
    """Returns the time of a span or a log record, as OTLP or the console exporter writes it."""
    nanoseconds = str(span.get("startTimeUnixNano") or span.get("timeUnixNano"))
    if nanoseconds.isdecimal():
        return seconds(float(nanoseconds) / 1e9)
    return seconds(span.get("start_time") or span.get("timestamp"))


def _model_calls(value: Any) -> Iterator[Record]:
    """Yields the attributes of each span or log record that holds messages."""
    if isinstance(value, list) and any(map(is_opentelemetry, value)):
        yield {_INPUT: value}
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, dict) and "role" not in item:
                yield from _model_calls(item)
    elif isinstance(value, dict):
        attributes = value.get("attributes") or value
        if isinstance(attributes, list):
            attributes = _from_otlp({"kvlistValue": {"values": attributes}})
        if isinstance(attributes, dict) and _INPUT in attributes:
            yield {**attributes, _TIME: _time_of(value)}
        for key in (*_CONTAINERS, "messages"):
            yield from _model_calls(value.get(key))


def _from_otlp(value: Any) -> Any:
    """Returns an AnyValue of OTLP's JSON encoding as plain data."""
    match value:
        case {"kvlistValue": dict(pairs)}:
            keyed = (pair for pair in pairs.get("values", []) if isinstance(pair, dict) and "key" in pair)
            return {pair["key"]: _from_otlp(pair.get("value")) for pair in keyed}
        case {"arrayValue": dict(array)}:
            return [_from_otlp(item) for item in array.get("values", [])]
        case {"intValue": number}:
            return int(number)
        case dict():
            return next(iter(value.values()), None)
    return value


def _decoded(attributes: Record, key: str, name: str) -> list[Any]:
    """Returns the list in an attribute, which a span holds as JSON text."""
    value = attributes.get(key) or []
    try:
        value = parse_json(value) if isinstance(value, str) else value
    except ValueError:
        raise InputError(
            f"{name}: `{key}` is not valid JSON; if it was cut short, raise "
            "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and export again"
        ) from None
    if not isinstance(value, list):
        raise InputError(f"{name}: `{key}` is not a list")
    return value


def _entries(attributes: Record, name: str) -> list[Any]:
    output = _decoded(attributes, _OUTPUT, name)
    if all(entry["role"] == "assistant" for entry in output):  # several are choices for one reply
        output = output[:1]
    return [*_decoded(attributes, _INPUT, name), *output]


def _is_start_of(entries: list[Any], longer: list[Any]) -> bool:
    """Returns whether `longer` goes on from `entries`, whose reply may be sent back in another form."""
    asked = entries[:-1] or entries
    return asked == longer[: len(asked)]


def _messages(id: str, entry: Record, place: str, warnings: list[str]) -> Iterator[Message]:
    role = entry["role"]
    if role not in ("user", "assistant", "tool", *SYSTEM_ROLES):
        raise ValueError(f"unknown role {role!r}")
    blocks = [block for part in entry["parts"] for block in _blocks(part, place, warnings)]
    compaction = any(part["type"] == "compaction" for part in entry["parts"])
    if role != "assistant":
        if blocks:
            yield Message(id, "user", blocks, compaction, meta=role in SYSTEM_ROLES)
        return
    results: list[Block] = [block for block in blocks if isinstance(block, ToolResult)]
    if said := [block for block in blocks if not isinstance(block, ToolResult)]:
        yield Message(id, "assistant", list(said), compaction)
    if results:
        yield Message(f"{id}:results", "user", results)


def _blocks(part: Record, place: str, warnings: list[str]) -> list[Block]:
    match part:
        case {"type": "text" | "compaction"}:
            return [Text(part["content"])] if part.get("content") else []
        case {"type": "reasoning" | "thinking"}:
            return [Thinking(part.get("content") or "")]
        case {"type": "tool_call"}:
            return [ToolUse(str(part.get("id") or ""), part["name"], parse_arguments(part.get("arguments")))]
        case {"type": "tool_call_response"}:
            response = part.get("response", part.get("result"))  # `result` in the conventions' first edition
            return parse_message(
                {"role": "tool", "tool_call_id": part.get("id"), "content": response}, ""
            ).content
        case {"type": "blob", "mime_type": str(media_type)} if media_type.startswith("image/"):
            return [Image({"type": "base64", "media_type": media_type, "data": part["content"]})]
        case {"type": "uri", "modality": "image"}:
            return parse_blocks({"type": "image_url", "image_url": part["uri"]})
    if part["type"] not in _UNSENT_PARTS:
        raise InputError(
            f"{place}: a part of the type `{part['type']}` is not in a format that failfirst reads"
        )
    warnings.append(f"{place}: a part of the type `{part['type']}` cannot be replayed, and is left out")
    return []
