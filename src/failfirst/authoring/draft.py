"""The text of a new test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from failfirst.authoring.forbidden import draft_forbidden_calls, opening_words
from failfirst.authoring.incident import Incident
from failfirst.authoring.yamltext import comment, flow
from failfirst.errors import InputError


@dataclass(frozen=True)
class Draft:
    incident: Incident
    name: str
    history_file: str
    rules: Sequence[str]
    expected: Sequence[str]
    agent: str | None

    def text(self) -> str:
        source = self.incident.fixture.source
        thread = f", thread {source['thread']}" if "thread" in source else ""
        description = f"Replays chat {source['chat']}{thread} up to the bad reply {self.incident.at}."
        lines = [
            "# Drafted by `failfirst new`. Keep the assertions that say what was wrong, and delete the rest.",
            f"scenario: {flow(self.name)}",
            f"description: {flow(description)}",
            *([f"agent: {flow(self.agent)}"] if self.agent else []),
            *self._rule(),
            f"history_file: {flow(self.history_file)}",
            "assertions:",
            *(f"  {line}" for line in self._assertions()),
        ]
        return "\n".join(lines) + "\n"

    def _rule(self) -> Iterator[str]:
        if self.rules:
            yield f"rule: {flow(self.rules[0] if len(self.rules) == 1 else list(self.rules))}"
        else:
            yield "# With no `rule`, the control has no rules at all. To test one, name it:"
            yield "# rule: a heading, or a few words of one bullet"

    def _assertions(self) -> Iterator[str]:
        incident = self.incident
        if self.expected:
            yield f"tools_called: {flow(list(self.expected))}"
        else:
            yield "# An agent that does nothing passes, until the test says what is right:"
            yield "# tools_called: [TOOL]"
        if calls := draft_forbidden_calls(incident.calls, self.expected):
            yield "tools_not_called:  # the bare name of a tool forbids it whatever its arguments"
            for number, call in enumerate(calls):
                if not number or call.recorded != calls[number - 1].recorded:
                    yield f"  {comment(f'It called {call.recorded}')}"
                yield f"  - {flow(call.entry)}"
        elif not self.expected:
            if not (words := opening_words(incident.text)):
                raise InputError(f"reply {incident.at} is empty; say what it should call with --expect TOOL")
            yield comment(f"It said: {incident.text}")
            yield "# These are only its first words. Put in the wrong ones, or let a judge decide:"
            yield "# graded: [It asks before deleting anything.]"
            yield f"response_not_contains: {flow([words])}"
