"""A whole answer, cut into the server-sent events that would have carried it."""

import json


def stream(protocol, answer):
    if protocol == "ollama":
        return "".join(f"{json.dumps(chunk)}\n" for chunk in _ollama(answer)).encode()
    if protocol == "chat":
        lines = [f"data: {json.dumps(chunk)}" for chunk in _chat(answer)] + ["data: [DONE]"]
    elif protocol == "google":
        lines = [f"data: {json.dumps(chunk)}" for chunk in _google(answer)]
    else:
        events = _anthropic(answer)
        if protocol == "responses":
            events = (event | {"sequence_number": n} for n, event in enumerate(_responses(answer)))
        lines = [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in events]
    return "".join(f"{line}\n\n" for line in lines).encode()


def _halves(text):
    return filter(None, (text[: len(text) // 2], text[len(text) // 2 :]))


def _anthropic(answer):
    yield {"type": "message_start", "message": answer | {"content": [], "stop_reason": None}}
    for index, block in enumerate(answer["content"]):
        if block["type"] == "tool_use":
            start = {"input": {}}
            text = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
            deltas = [("input_json", "partial_json", half) for half in _halves(text)]
        else:
            kind = block["type"]
            start = {name: "" for name in block if name != "type"}
            deltas = [(kind, kind, half) for half in _halves(block[kind])]
            deltas += [("signature", "signature", block["signature"])] if kind == "thinking" else []
        yield {"type": "content_block_start", "index": index, "content_block": block | start}
        for kind, name, value in deltas:
            yield {
                "type": "content_block_delta",
                "index": index,
                "delta": {"type": f"{kind}_delta", name: value},
            }
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": answer["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": delta, "usage": answer["usage"]}
    yield {"type": "message_stop"}


def _responses(answer):
    yield {
        "type": "response.created",
        "response": answer | {"status": "in_progress", "output": [], "usage": None},
    }
    for index, item in enumerate(answer["output"]):
        start = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
        yield {"type": "response.output_item.added", "output_index": index, "item": item | start}
        place = {"output_index": index, "item_id": item.get("id")}
        if item["type"] == "function_call":
            yield from _spelled("function_call_arguments", "arguments", item["arguments"], place)
        for part in item.get("content", []):
            place |= {"content_index": 0}
            name = "refusal" if part["type"] == "refusal" else "text"
            yield {"type": "response.content_part.added", "part": part | {name: ""}, **place}
            yield from _spelled(part["type"], name, part[name], place | {"logprobs": []})
            yield {"type": "response.content_part.done", "part": part, **place}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{answer['status']}", "response": answer}


def _spelled(kind, name, text, place):
    for half in _halves(text):
        yield {"type": f"response.{kind}.delta", "delta": half, **place}
    yield {"type": f"response.{kind}.done", name: text, **place}


def _google(answer):
    candidate = answer["candidates"][0]
    parts = []
    for part in candidate["content"]["parts"]:
        parts += [{"text": half} for half in _halves(part["text"])] if "text" in part else [part]
    for part in parts[:-1]:
        yield {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
    yield answer | {"candidates": [candidate | {"content": {"role": "model", "parts": parts[-1:]}}]}


def _ollama(answer):
    message, nothing = answer["message"], {"role": "assistant", "content": ""}
    pieces = [{name: half} for name in ("thinking", "content") for half in _halves(message.get(name, ""))]
    for piece in pieces + [{"tool_calls": [call]} for call in message.get("tool_calls", [])]:
        yield {"model": answer["model"], "message": nothing | piece, "done": False}
    yield answer | {"message": nothing}


def _chat(answer):
    choice = answer["choices"][0]
    message = choice["message"]
    deltas = [{"role": "assistant"}]
    for name in ("reasoning_content", "content", "refusal"):
        deltas += [{name: half} for half in _halves(message.get(name) or "")]
    for index, call in enumerate(message.get("tool_calls", [])):
        function = call["function"]
        deltas.append({"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]})
        for half in _halves(function["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
    chunk = answer | {"object": "chat.completion.chunk", "usage": None}
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield chunk | {"choices": [], "usage": answer["usage"]}
