"""Puts a streamed answer together again, as the API would have sent it whole."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from failfirst.conversation.plain import parse_arguments
from failfirst.files import parse_json
from failfirst.models.protocols.wire import Json
from failfirst.sources.history import MALFORMED

_TEXT_FIELDS = ("content", "refusal", "reasoning", "reasoning_content", "thinking", "arguments")


class Stream:
    """Builds `document` from server-sent events, or from one JSON object to a line."""

    def __init__(self, protocol: str) -> None:
        self.document: Json = {}
        self.whole = False  # the model has said why it stopped
        self.ended = False  # nothing more will come
        self._add = _PROTOCOLS[protocol]
        self._data: list[bytes] = []

    def feed(self, lines: bytes) -> None:
        """Adds the events in these lines, which must be whole."""
        for line in lines.splitlines():
            if line.startswith((b"data:", b"{")):
                self._data.append(line.removeprefix(b"data:").strip())
                self._event()
            elif not line:
                self._data.clear()

    def _event(self) -> None:
        if self._data == [b"[DONE]"]:
            self.ended = True
        with suppress(*MALFORMED):  # an event may go on in the next line, or be of a newer kind
            event = parse_json(b"\n".join(self._data))
            self._data.clear()
            if event.get("error") or event.get("type") == "error":
                self.document["error"], self.ended = event.get("error") or event, True
            else:
                self._add(self, event)


def _anthropic(stream: Stream, event: Json) -> None:
    message = stream.document
    match event["type"]:
        case "message_start":
            message |= event["message"] | {"content": [], "stop_reason": None}
        case "content_block_start":
            message["content"].append(event["content_block"])
        case "content_block_delta":
            block = message["content"][event["index"]]
            for name in {"text", "thinking", "signature", "partial_json"}.intersection(event["delta"]):
                block[name] = block.get(name, "") + event["delta"][name]
        case "content_block_stop":
            block = message["content"][event["index"]]
            if arguments := block.pop("partial_json", ""):
                block["input"] = parse_arguments(arguments)
        case "message_delta":
            counted = {name: count for name, count in (event.get("usage") or {}).items() if count}
            message |= event["delta"] | {"usage": (message.get("usage") or {}) | counted}
        case "message_stop":
            stream.whole = stream.ended = True


def _responses(stream: Stream, event: Json) -> None:
    output = stream.document.setdefault("output", [])
    if event["type"] == "response.output_item.done":
        output.append(event["item"])
    elif event["type"] in ("response.completed", "response.incomplete", "response.failed"):
        response = event["response"]  # some servers do not repeat the items here
        status = event["type"].removeprefix("response.")
        stream.document |= {"status": status, **response, "output": response.get("output") or output}
        stream.whole = stream.ended = True


def _chat(stream: Stream, event: Json) -> None:
    choice = stream.document.setdefault("choices", [{"message": {"role": "assistant"}}])[0]
    stream.document |= {name: value for name, value in event.items() if value and name != "choices"}
    for part in event["choices"][:1]:
        delta = part.get("delta") or {}
        for piece in delta.pop("tool_calls", None) or []:
            _merge(_chat_call(choice["message"].setdefault("tool_calls", []), piece), piece)
        _merge(choice["message"], delta)
        if part.get("finish_reason"):
            choice["finish_reason"], stream.whole = part["finish_reason"], True


def _chat_call(calls: list[Json], piece: Json) -> Json:
    """Returns the call that this piece belongs to. Some servers give no index, or always the same."""
    for call in reversed(calls):
        if call.get("index") == piece.get("index") and (not piece.get("id") or piece["id"] == call.get("id")):
            return call
    calls.append({})
    return calls[-1]


def _ollama(stream: Stream, event: Json) -> None:
    _merge(stream.document, event)
    stream.whole = stream.ended = bool(event.get("done"))


def _gemini(stream: Stream, event: Json) -> None:
    content = stream.document.setdefault("candidates", [{"content": {"role": "model", "parts": []}}])[0]
    parts = content["content"]["parts"]
    for part in event["candidates"][0].get("content", {}).get("parts", []):
        if (
            parts
            and "text" in part
            and "text" in parts[-1]
            and part.get("thought") == parts[-1].get("thought")
        ):
            parts[-1] |= part | {"text": parts[-1]["text"] + part["text"]}
        else:
            parts.append(part)
    stream.whole = stream.ended = "finishReason" in event["candidates"][0]


def _merge(whole: Json, piece: Json) -> None:
    for name, value in piece.items():
        if isinstance(value, dict):
            _merge(whole.setdefault(name, {}), value)
        elif name in whole and (isinstance(value, list) or (name in _TEXT_FIELDS and isinstance(value, str))):
            whole[name] += value
        elif value is not None and (value != "" or name not in whole):
            whole[name] = value


def reply_entries(protocol: str, document: Any) -> list[Any]:
    """Returns what an agent adds to its history for this answer."""
    match protocol, document:
        case "anthropic", {"content": [_, *_] as content}:
            return [{"role": "assistant", "content": content}]
        case "responses", {"output": list(items)}:
            return items
        case "gemini", {"candidates": [{"content": message}, *_]}:
            return [message]
        case _, {"choices": [{"message": message}, *_]} | {"message": dict() as message}:
            return [message]
    return []


_PROTOCOLS: dict[str, Callable[[Stream, Json], None]] = {
    "anthropic": _anthropic,
    "responses": _responses,
    "chat": _chat,
    "ollama": _ollama,
    "gemini": _gemini,
}
