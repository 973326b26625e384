"""One request as an agent would send it, in each protocol: a prompt, a call and its result."""

import json

from failfirst.conversation.messages import Tool
from tests.support.standin import call, say

KEY = "sk-made-up-0123456789abcdef"
SYSTEM = "You fix bugs.\n\n  Café rules apply.\u2028"
SCHEMA = {"type": "object", "properties": {"command": {"type": "string", "maxLength": 99}}}
TOOL = Tool("exec", SCHEMA, "Runs a command.")
PROMPT = "Fix the bug."
SAID = say("Editing now.") + call("exec", command="sed -i s/é/e/ a.py") + call("exec", command="pytest")
PATHS = {
    "anthropic": "/v1/messages",
    "openai": "/v1/responses",
    "chat": "/v1/chat/completions",
    "ollama": "/api/chat",
}
_NAMED = {"name": TOOL.name, "description": TOOL.description}
_LS = {"command": "ls"}


def headers(provider, key=KEY):
    if provider == "anthropic":
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}
    return {"x-goog-api-key": key} if provider == "google" else {"Authorization": f"Bearer {key}"}


def body(provider, stream=False, result="a.py"):
    if provider == "google":  # which names the model and the streaming in the path
        return _google(result)
    build = {"anthropic": _anthropic, "openai": _responses, "chat": _chat, "ollama": _ollama}[provider]
    return {"model": "stand-in", "stream": stream, **build(result)}


def _anthropic(result):
    return {
        "max_tokens": 99,
        "system": [{"type": "text", "text": SYSTEM}],
        "tools": [_NAMED | {"input_schema": SCHEMA}],
        "messages": [
            {"role": "user", "content": PROMPT},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "exec", "input": _LS}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": result}]},
        ],
    }


def _responses(result):
    return {
        "instructions": SYSTEM,
        "tools": [_NAMED | {"type": "function", "parameters": SCHEMA}],
        "input": [
            {"role": "user", "content": PROMPT},
            {"type": "function_call", "call_id": "c", "name": "exec", "arguments": json.dumps(_LS)},
            {"type": "function_call_output", "call_id": "c", "output": result},
        ],
    }


def _chat(result):
    use = {"id": "c", "type": "function", "function": {"name": "exec", "arguments": json.dumps(_LS)}}
    return _completion(use, {"tool_call_id": "c", "content": result})


def _ollama(result):
    use = {"function": {"name": "exec", "arguments": _LS}}
    return _completion(use, {"tool_name": "exec", "content": result})


def _completion(use, result):
    return {
        "tools": [{"type": "function", "function": _NAMED | {"parameters": SCHEMA}}],
        "messages": [
            {"role": "system", "content": SYSTEM},
            {"role": "user", "content": PROMPT},
            {"role": "assistant", "content": "", "tool_calls": [use]},
            {"role": "tool", **result},
        ],
    }


def _google(result):
    return {
        "systemInstruction": {"parts": [{"text": SYSTEM}]},
        "tools": [{"functionDeclarations": [_NAMED | {"parametersJsonSchema": SCHEMA}]}],
        "contents": [
            {"role": "user", "parts": [{"text": PROMPT}]},
            {"role": "model", "parts": [{"functionCall": {"name": "exec", "args": _LS}}]},
            {
                "role": "user",
                "parts": [{"functionResponse": {"name": "exec", "response": {"output": result}}}],
            },
        ],
    }


def assert_exact(chat):
    """The conversation is that request, with SAID as its reply."""
    assert (chat.system, chat.tools, chat.model) == (SYSTEM, [TOOL], "stand-in")
    assert [message.text for message in chat.messages if message.text] == [PROMPT, SAID.text]
    calls = [call for message in chat.messages for call in message.calls]
    assert [(call.name, call.input) for call in calls] == [("exec", _LS), *SAID.calls]
    assert [(result.tool_use_id, result.text) for result in chat.messages[2].results] == [
        (calls[0].id, "a.py")
    ]
