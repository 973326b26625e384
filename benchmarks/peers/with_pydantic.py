"""The job in pydantic-evals, with a Pydantic AI agent whose tool calls are returned, not run."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from pydantic_ai import Agent, DeferredToolRequests, ExternalToolset, ToolDefinition
from pydantic_ai import messages as parts
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator

url, calls, concurrency = sys.argv[1], *map(int, sys.argv[2:])
request = json.loads(Path("request.json").read_text())
system, *past, turn = request["messages"]


def converted(message):
    if message["role"] == "user":
        return parts.ModelRequest([parts.UserPromptPart(message["content"])])
    if message["role"] == "tool":
        return parts.ModelRequest([parts.ToolReturnPart("read", message["content"], message["tool_call_id"])])
    uses = [
        parts.ToolCallPart(call["function"]["name"], call["function"]["arguments"], call["id"])
        for call in message.get("tool_calls", [])
    ]
    return parts.ModelResponse(uses or [parts.TextPart(message["content"])])


history = [converted(message) for message in past]
tools = [
    ToolDefinition(name=f["name"], description=f["description"], parameters_json_schema=f["parameters"])
    for f in (tool["function"] for tool in request["tools"])
]
agent = Agent(
    OpenAIChatModel("stand-in", provider=OpenAIProvider(base_url=url, api_key="none")),
    instructions=system["content"],
    toolsets=[ExternalToolset(tools)],
    output_type=[str, DeferredToolRequests],
)


async def task(prompt):
    return [call.tool_name for call in (await agent.run(prompt, message_history=history)).output.calls]


@dataclass
class Delegates(Evaluator):
    def evaluate(self, ctx):
        return "spawn_agent" in ctx.output and "edit" not in ctx.output


dataset = Dataset(name="delegation", cases=[Case(inputs=turn["content"])], evaluators=[Delegates()])
report = dataset.evaluate_sync(task, repeat=calls, max_concurrency=concurrency, progress=False)
print(sum(case.assertions["Delegates"].value for case in report.cases))
