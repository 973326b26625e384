"""OpenAI's Responses API."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from failfirst.conversation.messages import Image, Message, Text, ToolUse
from failfirst.conversation.plain import parse_arguments
from failfirst.conversation.replies import Reply, Stop, Usage
from failfirst.models.protocols import wire
from failfirst.models.protocols.wire import Json
from failfirst.models.request import Endpoint, Request

NAME = "responses"
PATH = "/responses"
headers = wire.bearer


def encode(endpoint: Endpoint, request: Request) -> Json:
    body = {"model": endpoint.name, "store": False, **wire.settings(endpoint, request, "max_output_tokens")}
    if effort := body.pop("reasoning_effort", None):
        body["reasoning"] = {"effort": effort, **body.get("reasoning", {})}
    if request.answer_schema:
        answer = {"type": "json_schema", **wire.answer_format(request.answer_schema)}
        body["text"] = {**body.get("text", {}), "format": answer}
    if request.system.strip():
        body["instructions"] = request.system
    if request.tools:
        # Without `strict: false` the API rewrites the schema, and optional arguments become required.
        body["tools"] = [
            {
                "type": "function",
                **wire.described(tool),
                "parameters": wire.schema(tool),
                "strict": tool.strict,
            }
            for tool in request.tools
        ]
    return body | {"input": [item for turn, native in wire.turns(request) for item in _items(turn, native)]}


def _items(turn: Message, native: Any) -> Iterator[Json]:
    if native:
        calls = iter(turn.calls)
        yield from (item | _call(next(calls)) if item["type"] == "function_call" else item for item in native)
        return
    for result in turn.results:
        output = result.content if isinstance(result.content, str) else _content(result.content)
        yield {"type": "function_call_output", "call_id": result.tool_use_id, "output": output}
    if parts := wire.parts(turn):
        yield {"role": turn.role, "content": _content(parts)}
    yield from map(_call, turn.calls)


def _call(call: ToolUse) -> Json:
    arguments = msgspec.json.encode(call.input).decode()
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}


def _content(parts: Sequence[Text | Image]) -> str | list[Json]:
    if all(isinstance(part, Text) for part in parts):
        return wire.said(parts)
    return [
        {"type": "input_text", "text": part.text}
        if isinstance(part, Text)
        else {"type": "input_image", "image_url": wire.image_url(part), "detail": "auto"}
        for part in parts
    ]


def decode(answer: Json) -> Reply:
    output = answer["output"]
    parts = [part for item in output if item["type"] == "message" for part in item["content"]]
    usage = answer.get("usage") or {}
    cache = usage.get("input_tokens_details") or {}
    return Reply(
        "\n".join(part["refusal" if part["type"] == "refusal" else "text"] for part in parts),
        [
            ToolUse(item.get("call_id") or "", item["name"], parse_arguments(item.get("arguments")))
            for item in output
            if item["type"] == "function_call"
        ],
        "refused" if any(part["type"] == "refusal" for part in parts) else _stop(answer),
        Usage(
            usage.get("input_tokens") or 0,
            usage.get("output_tokens") or 0,
            cache.get("cached_tokens") or 0,
            cache.get("cache_write_tokens") or 0,
        ),
        answer.get("model") or "",
        _native(output),
    )


def _stop(answer: Json) -> Stop:
    match answer.get("status"), (answer.get("incomplete_details") or {}).get("reason"):
        case "completed", _:
            return "complete"
        case "incomplete", "max_output_tokens" | "max_messages" | "reasoning_deadline_exceeded":
            return "cut_off"
        case "incomplete", "content_filter":
            return "refused"
    return "unknown"


def _native(output: list[Json]) -> list[Json] | None:
    reasoning = [item for item in output if item["type"] == "reasoning"]
    # Nothing is stored, so the server cannot look up reasoning that comes back as a bare id.
    if not all(item.get("encrypted_content") or item.get("content") for item in reasoning):
        return None
    return output if reasoning or any(item.get("phase") for item in output) else None
