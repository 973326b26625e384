"""A history test: a window of a real chat is replayed, and the model's next replies are graded."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from msgspec import structs

from failfirst.checks.grader import Grader, Usable
from failfirst.checks.leaks import find_leaks, message_passages, tool_passages
from failfirst.checks.replies import flaw, forbidden, matches
from failfirst.conversation.fixture import load_fixture
from failfirst.conversation.injected import split_system, without_injected
from failfirst.conversation.messages import Conversation, Message, Text, Tool, ToolResult, ToolUse
from failfirst.conversation.normal import normalise
from failfirst.conversation.plain import parse_message
from failfirst.conversation.tools import infer_tools, parse_tools
from failfirst.conversation.window import crosses_compaction, last, opens_turn
from failfirst.errors import InputError
from failfirst.files import read_json, shown
from failfirst.models.call import Call
from failfirst.models.providers import endpoint_of
from failfirst.models.request import Endpoint, Request, Step
from failfirst.store.outcomes import Outcome, Reply, TrialError
from failfirst.store.results import Leak
from failfirst.suite.case import Arm, Case
from failfirst.trials.fidelity import audit_arms
from failfirst.trials.offered import assertion_warnings
from failfirst.trials.sampler import Draw, Sampler

FixtureCache = dict[Path, Conversation]  # tests often share a fixture


@dataclass(frozen=True)
class HistoryTest:
    case: Case
    fixture: Conversation  # all of the file
    window: Conversation
    inline: list[Message]
    tools: list[Tool]
    grader: Grader
    notes: list[str]  # warnings that hold for any window
    _calls: dict[Arm, Call] = field(default_factory=dict, init=False)

    @classmethod
    def load(cls, case: Case, fixtures: FixtureCache | None = None) -> Self:
        if case.file.environment:
            raise InputError(
                f"{shown(case.path)} is an environment test, which has no history; try `failfirst check`"
            )
        fixture = _fixture(case, {} if fixtures is None else fixtures)
        inline = _inline(case)
        tools, notes = _tools(case, fixture, inline)
        notes += fixture.warnings + assertion_warnings(case, tools, fixture.messages)
        if fixture.source.get("thread") and not fixture.source.get("packaged"):
            notes.append(
                "the fixture is a raw subagent thread, which lacks the files that the subagent read; "
                "dump it with --package"
            )
        if case.file.tool_results and case.file.max_calls == 1:
            notes.append("`tool_results` are never sent while `max_calls` is 1")
        window = last(fixture, case.file.last) if case.file.last else fixture
        return cls(case, fixture, window, inline, tools, Grader(case), notes)

    def with_window(self, window: Conversation) -> Self:
        return replace(self, window=window)

    def whole_history(self) -> Conversation:
        """The fixture behind all that came before it in its chat. Raises InputError."""
        source = self.fixture.source
        complete = not self.fixture.older and ("digest" in source or "chat" not in source)
        if complete or source.get("packaged"):
            return self.fixture
        from failfirst.sources.dump import whole_history  # the readers are slow to import

        return whole_history(self.fixture, self.case.root, self.case.project.source)

    @cached_property
    def endpoint(self) -> Endpoint:
        return endpoint_of(self.case.model, shown(self.case.path))

    @property
    def warnings(self) -> list[str]:
        crossing = "the window crosses a compaction, so the model never saw this context whole"
        warnings = self.notes + [crossing] * crosses_compaction(self.window.messages)
        prompts = [self.case.system_prompt(arm, self._recorded_system) for arm in self.case.arms]
        if any(prompts) and not all(prompts) and self.endpoint.provider == "ollama":
            warnings.append(
                "the control has no system prompt, so Ollama gives it the model's own; set `system`"
            )
        return warnings

    @property
    def repairs(self) -> list[str]:
        return self._normal[1]

    @cached_property
    def leaks(self) -> list[Leak]:
        passages = [("system", "the recorded system prompt", part) for part in self._recorded_system]
        passages += tool_passages(self.tools)
        answers = self.case.file.tool_results if self.case.file.max_calls > 1 else ()
        passages += [("tool_results", "`tool_results`", str(answer.result)) for answer in answers]
        return find_leaks(self.case, [*passages, *message_passages(self._sent[0])])

    def key(self, arm: Arm) -> str:
        return self._call(arm).key

    def request(self, arm: Arm) -> Request:
        return Request(self.case.system_prompt(arm, self._recorded_system), self._normal[0], self.tools)

    def release(self) -> None:
        self._calls.clear()

    def check_ending(self) -> None:
        """An API would continue an assistant's last words, or refuse. A made-up user turn would be ours."""
        spoken = [message for message in (*self.window.messages, *self.inline) if message.content]
        if not spoken or spoken[-1].role == "assistant":
            cause = f"ends with the assistant's message {spoken[-1].id}" if spoken else "is empty"
            raise InputError(
                f"{self.case.yaml.place('history_file')}: the history {cause}, so nothing is asked; "
                "end the fixture before the bad reply, or add a user turn under `history`"
            )

    async def trial(self, sampler: Sampler, arm: Arm, draw: Draw) -> Outcome:
        replies: list[Reply] = []
        ages: list[float | None] = []

        async def ask(call: Call, usable: Usable) -> Reply:
            reply, drawn = await sampler.reply(call, draw, usable)
            ages.append(drawn)
            return reply

        def is_evidence(reply: Reply) -> bool:
            return not flaw(reply) or bool(forbidden(self.grader.assertions, [*replies, reply]))

        call: Call | None = self._call(arm)
        try:
            while call:
                replies.append(await ask(call, is_evidence))
                if cause := flaw(replies[-1]):
                    raise TrialError("reply", cause)
                call = self._next_call(call, replies[-1])
        except TrialError as error:
            outcome = self.grader.unfinished(replies, error)
        else:
            outcome = await self.grader.grade(replies, self._asked, ask)
        return structs.replace(outcome, reused_from=ages[0] if ages else None)

    async def audit(self, sampler: Sampler, arms: dict[Arm, list[Outcome]]) -> list[str]:
        return await audit_arms(
            sampler, {arm: self._call(arm) for arm in arms}, arms, list(map(self.key, arms))
        )

    def _call(self, arm: Arm) -> Call:
        if arm not in self._calls:
            self._calls[arm] = Call(self.endpoint, self.request(arm))
        return self._calls[arm]

    def _next_call(self, call: Call, reply: Reply) -> Call | None:
        steps = call.request.steps
        if len(steps) + 1 >= self.case.file.max_calls or not reply.calls:
            return None
        results = [result for use in reply.calls if (result := self._answer(use))]
        if len(results) < len(reply.calls):
            return None
        return Call(call.endpoint, structs.replace(call.request, steps=[*steps, Step(reply, results)]))

    def _answer(self, use: ToolUse) -> ToolResult | None:
        for answer in self.case.file.tool_results:
            if matches(answer, use):
                text = answer.result
                return ToolResult(
                    use.id, text if isinstance(text, str) else json.dumps(text), answer.is_error
                )
        return None

    @cached_property
    def _sent(self) -> tuple[list[Message], list[str]]:
        opener = [self.window.opener] if self.window.opener else []
        return without_injected([*opener, *self.window.messages, *self.inline])

    @cached_property
    def _normal(self) -> tuple[list[Message], list[str]]:
        messages, injected = self._sent
        turns, repairs = normalise(messages)
        removed = [f"removed the rules that the agent injected in message {id}" for id in injected]
        return turns, removed + repairs

    @cached_property
    def _recorded_system(self) -> list[str]:
        if self.case.system is not None or not self.fixture.system:
            return []
        return split_system(
            self.fixture.system, [f.text for f in (*self.case.project_rules, *self.case.rules)]
        )

    @cached_property
    def _asked(self) -> str:
        return next((m.text for m in reversed(self._sent[0]) if opens_turn(m)), "")


def _fixture(case: Case, fixtures: FixtureCache) -> Conversation:
    if not (name := case.file.turns.history_file):
        return Conversation([])
    path = case.locate(name, "input", "history_file")
    if path.resolve() not in fixtures:
        fixtures[path.resolve()] = load_fixture(path)
    return fixtures[path.resolve()]


def _inline(case: Case) -> list[Message]:
    turns, messages = case.file.turns, []
    for number, turn in enumerate(turns.history):
        try:
            messages.append(parse_message(turn.model_dump(exclude_none=True), f"history.{number + 1}"))
        except ValueError as error:
            raise InputError(f"{case.yaml.place('input', 'history', number)}: {error}") from None
    return messages + ([Message("message", "user", [Text(turns.message)])] if turns.message else [])


def _tools(case: Case, fixture: Conversation, inline: list[Message]) -> tuple[list[Tool], list[str]]:
    if case.tools_path:
        try:
            return parse_tools(read_json(case.tools_path)), []
        except ValueError as error:
            raise InputError(f"{shown(case.tools_path)}: {error}") from None
    if fixture.tools:
        return fixture.tools, []
    by_name = {t.name: t for t in (*infer_tools([*fixture.messages, *inline]), *fixture.inferred_tools)}
    warning = (
        "the tools are inferred from the chat's calls, so they have no descriptions; "
        "set `tools` in failfirst.yaml, or capture the real ones with `failfirst record`"
    )
    return [by_name[name] for name in sorted(by_name)], [warning] * bool(by_name)
