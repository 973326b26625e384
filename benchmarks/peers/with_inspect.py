"""The job in Inspect: one sample, and an epoch for each call."""

import json
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageAssistant, ChatMessageSystem, ChatMessageTool, ChatMessageUser
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import ToolCall, ToolDef

url, calls, concurrency = sys.argv[1], *map(int, sys.argv[2:])
request = json.loads(Path("request.json").read_text())


def converted(message):
    if message["role"] == "tool":
        return ChatMessageTool(content=message["content"], tool_call_id=message["tool_call_id"])
    if message["role"] != "assistant":
        kind = ChatMessageUser if message["role"] == "user" else ChatMessageSystem
        return kind(content=message["content"])
    uses = [
        ToolCall(call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))
        for call in message.get("tool_calls", [])
    ]
    return ChatMessageAssistant(content=message["content"] or "", tool_calls=uses or None)


def offered(function):
    async def never_run(text: str) -> str:
        return text

    return ToolDef(never_run, function["name"], function["description"], {"text": "The input."})


@scorer(metrics=[mean()])
def delegates():
    async def score(state, target):
        names = [call.function for call in state.output.message.tool_calls or []]
        return Score(value=int("spawn_agent" in names and "edit" not in names))

    return score


task = inspect_ai.Task(
    dataset=[Sample(input=[converted(message) for message in request["messages"]])],
    solver=[use_tools([offered(tool["function"]) for tool in request["tools"]]), generate(tool_calls="none")],
    scorer=delegates(),
    epochs=calls,
)
[log] = inspect_ai.eval(
    task,
    model="openai-api/local/stand-in",
    model_base_url=url,
    model_args={"api_key": "none"},
    max_connections=concurrency,
    display="none",
)
print(round(log.results.scores[0].metrics["mean"].value * log.results.completed_samples))
