"""The job in pydantic-evals. The task calls the openai SDK itself, which costs less than an agent would."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from openai import AsyncOpenAI
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator

url, calls, concurrency = sys.argv[1], *map(int, sys.argv[2:])
request = json.loads(Path("request.json").read_text())
*past, turn = request["messages"]
client = AsyncOpenAI(base_url=url, api_key="none")


async def task(prompt):
    messages = [*past, {"role": "user", "content": prompt}]
    reply = await client.chat.completions.create(model="stand-in", messages=messages, tools=request["tools"])
    return [call.function.name for call in reply.choices[0].message.tool_calls]


@dataclass
class Delegates(Evaluator):
    def evaluate(self, ctx):
        return "spawn_agent" in ctx.output and "edit" not in ctx.output


dataset = Dataset(name="delegation", cases=[Case(inputs=turn["content"])], evaluators=[Delegates()])
report = dataset.evaluate_sync(task, repeat=calls, max_concurrency=concurrency, progress=False)
print(sum(case.assertions["Delegates"].value for case in report.cases))
