"""What was said, in each protocol's shape."""

import json
import uuid
from typing import NamedTuple

from tests.support.standin.rules import signature
from tests.support.standin.script import FreeText

OVERFLOW = {
    "anthropic": "prompt is too long: {tokens} tokens > {limit} maximum",
    "responses": "Your input exceeds the context window of this model.",
    "chat": "This model's maximum context length is {limit} tokens. Your messages resulted in {tokens}.",
    "google": "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({limit}).",
    "ollama": "the input length exceeds the context length",
}
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Counts(NamedTuple):
    prompt: int
    output: int
    read: int = 0
    written: int = 0


def error(protocol, status, message):
    detail = {"type": ERROR_TYPES.get(status, "api_error"), "message": message}
    if protocol == "anthropic":
        return {"type": "error", "error": detail}
    return {"error": message if protocol == "ollama" else detail | {"param": None, "code": None}}


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def anthropic(said, model, counts):
    content = []
    if said.thinking:
        content.append({"type": "thinking", "thinking": said.thinking, "signature": signature(said.thinking)})
    if said.text:
        content.append({"type": "text", "text": said.text})
    content += [{"type": "tool_use", "id": _id("toolu"), "name": n, "input": a} for n, a in said.calls]
    done = "tool_use" if said.calls else "end_turn"
    reason = {"complete": done, "cut_off": "max_tokens", "refused": "refusal"}.get(said.stop, said.stop)
    return {
        "id": _id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": reason,
        "stop_sequence": None,
        "usage": {
            "input_tokens": counts.prompt - counts.read - counts.written,
            "cache_read_input_tokens": counts.read,
            "cache_creation_input_tokens": counts.written,
            "output_tokens": counts.output,
        },
    }


def responses(said, model, counts):
    output = []
    if said.thinking:
        blob = signature(said.thinking)
        output.append({"type": "reasoning", "id": _id("rs"), "summary": [], "encrypted_content": blob})
    if said.text:
        part = {"type": "output_text", "text": said.text, "annotations": []}
        if said.stop == "refused":
            part = {"type": "refusal", "refusal": said.text}
        message = {"type": "message", "id": _id("msg"), "role": "assistant", "status": "completed"}
        output.append(message | {"content": [part]})
    for name, arguments in said.calls:
        item = {"type": "function_call", "id": _id("fc"), "call_id": _id("call"), "status": "completed"}
        if "::" in name:
            item["namespace"], name = name.split("::")
        if isinstance(arguments, FreeText):
            output.append(item | {"type": "custom_tool_call", "name": name, "input": arguments})
        else:
            output.append(item | {"name": name, "arguments": _json(arguments)})
    reason = {"complete": None, "refused": None, "cut_off": "max_output_tokens"}.get(said.stop, said.stop)
    return {
        "id": _id("resp"),
        "object": "response",
        "created_at": 0,
        "model": model,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "error": None,
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": counts.prompt,
            "input_tokens_details": {"cached_tokens": counts.read, "cache_write_tokens": counts.written},
            "output_tokens": counts.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": counts.prompt + counts.output,
        },
    }


def chat(said, model, counts, gemini=False):
    message = {"role": "assistant", "content": said.text or None}
    if said.stop == "refused":
        message |= {"content": None, "refusal": said.text}
    if said.thinking and not gemini:
        message["reasoning_content"] = said.thinking
    if said.calls:
        message["tool_calls"] = [
            {"id": _id("call"), "type": "function", "function": {"name": name, "arguments": _json(arguments)}}
            for name, arguments in said.calls
        ]
        if gemini:
            message["tool_calls"][0]["extra_content"] = {
                "google": {"thought_signature": signature(said.thinking)}
            }
    done = "tool_calls" if said.calls else "stop"
    reason = {"complete": done, "cut_off": "length", "refused": "stop"}.get(said.stop, said.stop)
    return {
        "id": _id("chatcmpl"),
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": counts.prompt,
            "prompt_tokens_details": {"cached_tokens": counts.read},
            "completion_tokens": counts.output,
            "total_tokens": counts.prompt + counts.output,
        },
    }


def ollama(said, model, counts):
    """Ollama has no word for a refusal, so one arrives as an unknown reason."""
    message = {"role": "assistant", "content": said.text}
    if said.thinking:
        message["thinking"] = said.thinking
    if said.calls:
        message["tool_calls"] = [{"function": {"name": n, "arguments": a}} for n, a in said.calls]
    return {
        "model": model,
        "created_at": "2026-01-01T00:00:00Z",
        "message": message,
        "done": True,
        "done_reason": {"complete": "stop", "cut_off": "length"}.get(said.stop, said.stop),
        "prompt_eval_count": counts.prompt,
        "eval_count": counts.output,
    }


def google(said, model, counts):
    """Gemini's own API."""
    parts = [{"text": said.text}] if said.text else []
    parts += [{"functionCall": {"name": name, "args": arguments}} for name, arguments in said.calls]
    reason = {"complete": "STOP", "cut_off": "MAX_TOKENS"}.get(said.stop, said.stop)
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason}],
        "usageMetadata": {"promptTokenCount": counts.prompt, "candidatesTokenCount": counts.output},
    }


ANSWERS = {"anthropic": anthropic, "responses": responses, "chat": chat, "ollama": ollama, "google": google}
