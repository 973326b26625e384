"""The built-in agent: the configured model with one tool, a shell."""

import time
from contextlib import nullcontext
from pathlib import Path

from msgspec.structs import replace

from failfirst.conversation.injected import marked_rules
from failfirst.conversation.messages import UNPARSED, Message, Text, Tool, ToolResult, ToolUse
from failfirst.files import parse_json
from failfirst.models.call import Call
from failfirst.models.client import Client
from failfirst.models.meter import METER
from failfirst.models.providers import PROVIDERS
from failfirst.models.request import Request, Step
from failfirst.sandbox.backends import Access
from failfirst.sandbox.box import Finished, Sandbox
from failfirst.sandbox.scripts import Script
from failfirst.sources.recording.writer import Caller, Recorder
from failfirst.store.outcomes import Broken, Reply, TrialError
from failfirst.trials.environment.job import EnvironmentJob
from failfirst.trials.environment.rule_files import findable
from failfirst.trials.environment.runners.limits import out_of_steps, out_of_time

COMMAND_TIMEOUT = 120
_OUTPUT_BYTES = 16_000
SHELL = Tool(
    "bash",
    {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
    "Run a command in a new bash shell in the project's folder, and get its output. "
    f"It is killed after {COMMAND_TIMEOUT} seconds, so start servers in the background.",
)
_PROMPT = "Do the user's task in the project's folder with the bash tool. When you are done, say so briefly."


def first_request(job: EnvironmentJob) -> Request:
    return Request(f"{_PROMPT}\n\n{job.system}".strip(), [Message("task", "user", [Text(job.task)])], [SHELL])


class Builtin:
    def __init__(self, job: EnvironmentJob, client: Client | None) -> None:
        assert client, "the built-in agent needs a model"
        self._job, self._client = job, client
        self._time_left = job.timeout  # only commands use it up: a slow or throttled server is not the agent
        self.rule_files = findable(job.rules)
        self.replies: list[Reply] = []
        self._calls: list[Call] = []

    def recording(self) -> str:
        lines: list[bytes] = []
        recorder = Recorder(lines.append)
        for call, reply in zip(self._calls, self.replies, strict=True):
            protocol = PROVIDERS[call.endpoint.provider].wire.NAME
            marked = replace(call.request, system=marked_rules(call.request.system, self._job.rules.values()))
            number = recorder.request(protocol, parse_json(Call(call.endpoint, marked).body), Caller())
            blocks = [Text(reply.text), *reply.calls] if reply.text else reply.calls
            recorder.answer(number, [{"role": "assistant", "content": blocks}])
        return b"".join(lines).decode()

    def access(self, folder: Path) -> nullcontext[Access]:
        return nullcontext(Access())

    async def run(self, box: Sandbox) -> Broken | None:
        job = self._job
        steps: list[Step] = []
        for _ in range(job.max_steps):
            reply = await self._ask(steps)
            if not reply.calls:
                return None
            results = []
            for call in reply.calls:
                results.append(await self._answer(box, call))
                if self._time_left <= 0:
                    return out_of_time(job)
            steps.append(Step(reply, results))
        return out_of_steps(job)

    async def _ask(self, steps: list[Step]) -> Reply:
        job = self._job
        assert job.endpoint
        METER.get()(self.replies)
        request = replace(first_request(job), steps=list(steps))
        reply = await self._client.send(call := Call(job.endpoint, request))
        self._calls.append(call)
        self.replies.append(reply)
        # Some models end their turn with nothing after a tool's result. That is an end, not a fault.
        if reply.stop != "complete" and not (reply.stop == "empty" and steps):
            raise TrialError(
                "reply", f"the model's reply {len(self.replies)} was {reply.stop.replace('_', ' ')}"
            )
        return reply

    async def _answer(self, box: Sandbox, call: ToolUse) -> ToolResult:
        if UNPARSED in call.input:
            raise TrialError("reply", f"the arguments of a call to {call.name} are not a JSON object")
        command = call.input.get("command")
        if call.name != SHELL.name or not isinstance(command, str):
            return ToolResult(
                call.id, f"The only tool is {SHELL.name}, with the text argument `command`.", True
            )
        started = time.monotonic()
        done = await box.run(Script(command), min(self._time_left, COMMAND_TIMEOUT), keep=_OUTPUT_BYTES)
        self._time_left -= time.monotonic() - started
        return ToolResult(call.id, _report(done), done.code != 0)


def _report(done: Finished) -> str:
    ending = f"[killed after {COMMAND_TIMEOUT} s]" if done.code is None else f"[exit code {done.code}]"
    return "\n".join(filter(None, (done.stdout.rstrip("\n"), done.stderr.rstrip("\n"), ending)))
