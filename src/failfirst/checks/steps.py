"""A call and its actions, in the form in which patterns are matched against them."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from failfirst.actions.action import Action, is_computed
from failfirst.actions.globs import relative_path
from failfirst.agents.tools import inner_calls, own_actions
from failfirst.conversation.messages import Message, ToolResult, ToolUse
from failfirst.conversation.window import pair_calls


class Call:
    """One call of a tool, made directly or by a script. Its actions are worked out once, if needed."""

    def __init__(self, use: ToolUse, folder: str | None, result: ToolResult | None = None) -> None:
        self.use = use
        self.result = result
        self._folder = folder
        self._actions: list[Action] | None = None

    @property
    def actions(self) -> list[Action]:
        """Their paths and folders are relative to the working folder, if they lie inside it."""
        if self._actions is None:
            self._actions = [_located(action, self._folder) for action in own_actions(self.use)]
        return self._actions

    @property
    def steps(self) -> "list[Step]":
        """The call itself, and then each of its actions.

        They are not kept: they refer to the call, and collecting such cycles slows a scan down.
        """
        actions = enumerate(self.actions)
        whole = Step(self, keys=(f"tool {self.use.name}",))
        return [whole, *[Step(self, action, number, _keys_of(action)) for number, action in actions]]

    @cached_property
    def keys(self) -> frozenset[str]:
        """The call's tool, programs and kinds of action. A pattern that names none of them is skipped."""
        return frozenset().union(*(step.keys for step in self.steps))


class Step(Struct, frozen=True):
    """A call as a whole, or one of its actions."""

    call: Call
    action: Action | None = None
    number: int = -1  # of the action in its call
    keys: Sequence[str] = ()  # its part of the call's keys

    def __str__(self) -> str:
        return str(self.action) if self.action else describe_call(self.call.use)


class RecordedCall(NamedTuple):
    position: int  # of its message in the history
    message_id: str
    call: Call


def calls_of(use: ToolUse, folder: str | None, result: ToolResult | None = None) -> list[Call]:
    """Returns the call, followed by those that its script makes, whose own results are not known."""
    return [Call(use, folder, result), *(Call(inner, folder) for inner in inner_calls(use))]


def recorded_calls(messages: Sequence[Message], folder: str | None) -> list[RecordedCall]:
    """Returns a history's calls with their results. Several checkers can share them."""
    return list(_recorded_calls(messages, folder))


def describe_call(call: ToolUse) -> str:
    arguments = ", ".join(f"{name}={as_json(value)}" for name, value in call.input.items())
    return f"{call.name}({arguments})"


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _recorded_calls(messages: Sequence[Message], folder: str | None) -> Iterator[RecordedCall]:
    pairs = pair_calls(messages)
    for position, message in enumerate(messages):
        for index, block in enumerate(message.content):
            if isinstance(block, ToolUse):
                place = pairs.get((position, index))
                answer = messages[place[0]].content[place[1]] if place else None
                for call in calls_of(block, folder, answer if isinstance(answer, ToolResult) else None):
                    yield RecordedCall(position, message.id, call)


def _keys_of(action: Action) -> Sequence[str]:
    if action.kind != "run":
        return (action.kind,)
    programs = [command.program for command in action.commands]
    return ("run", *["unknown" if is_computed(each) else f"run {each}" for each in programs])


def _located(action: Action, folder: str | None) -> Action:
    path, place = relative_path(action.path, folder), relative_path(action.folder, folder)
    if path == action.path and place == action.folder and not action.files:
        return action
    return replace(action, path=path, folder=place, files=tuple(_located(f, folder) for f in action.files))
