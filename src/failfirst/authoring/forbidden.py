"""Drafts what a test forbids from the reply that went wrong."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError

from failfirst.agents.tools import inner_calls
from failfirst.authoring.commands import PLACEHOLDER, action_patterns
from failfirst.checks.replies import ReplyChecker, describe_call
from failfirst.conversation.messages import ToolUse
from failfirst.suite.assertions import Assertions, CallPattern

MAX_DRAFTS = 12
_PATH = re.compile(r"(file|notebook|absolute|target)?_?(path|file)|file_?name", re.IGNORECASE)
_CHOICE = ("action", "method", "operation")
_SQL = re.compile(r"\s*(select|insert|update|delete|drop|alter|truncate|create|grant)\s", re.IGNORECASE)
_HOST = re.compile(r"https?://(?:[^/\s]*@)?([\w.-]+)(?:[:/?#]|$)")
_QUOTED_WORDS = 6


class ForbiddenCall(NamedTuple):
    """An entry of `tools_not_called`, and the call that it was drafted from."""

    entry: str | dict[str, Any]
    recorded: str


def draft_forbidden_calls(
    calls: Sequence[ToolUse], expected: Sequence[str], folder: str | None = None
) -> list[ForbiddenCall]:
    """Returns bans on what the redacted calls did. Their paths are relative to `folder`.

    A call of an expected tool is drafted from only if there is no other, and never by the tool's name.
    """
    checker = ReplyChecker(Assertions(), folder=folder)
    made = [each for call in calls for each in inner_calls(call) or [call]]
    unexpected = [call for call in made if call.name not in expected] or made
    drafts: dict[str, ForbiddenCall] = {}
    for call in [call for call in unexpected if not checker.is_look(call)] or unexpected:
        entries: list[Any] = list(action_patterns(checker.actions(call)))
        if not entries and (arguments := _telling_arguments(call)):
            # Where another tool was expected, this one is wrong whichever file it is used on.
            is_wrong_tool = bool(expected) and call.name not in expected
            if not (is_wrong_tool and all(map(_PATH.fullmatch, arguments))):
                entries = [{"name": call.name, "args": arguments}]
        entries = [entry for entry in entries if _catches(checker, entry, call)]
        if not entries and call.name and call.name not in expected:
            entries = [call.name]
        for entry in entries:
            drafts.setdefault(repr(entry), ForbiddenCall(entry, describe_call(call)))
    return list(drafts.values())[:MAX_DRAFTS]


def opening_words(text: str) -> str:
    """Returns the start of a reply's first sentence, as it stands there."""
    pieces = re.split(r"\[REDACTED-[\w-]+\]|[.!?:]\s", text)
    found = re.search(rf"\w\S*(?: \S+){{0,{_QUOTED_WORDS - 1}}}", "\n".join(pieces))
    return found[0][:80].rstrip(".,:;!?") if found else ""


def _catches(checker: ReplyChecker, entry: dict[str, Any], call: ToolUse) -> bool:
    try:
        return checker.matches(CallPattern.model_validate(entry), call)
    except ValidationError:  # such as a file whose name reads as a regular expression
        return False


def _telling_arguments(call: ToolUse) -> dict[str, Any]:
    """Returns matchers for the arguments that tell what a call does. Its wording is left free."""
    return {
        name: {"matches": pattern}
        for name, value in call.input.items()
        if isinstance(value, str) and PLACEHOLDER not in name and (pattern := _pattern(name, value))
    }


def _escaped(text: str) -> str:
    """Returns what `re.escape` would, with fewer backslashes."""
    return re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", text)


def _pattern(name: str, value: str) -> str | None:
    if name in ("sql", "query", "statement") and (verb := _SQL.match(value)):
        return rf"(?i)\b{verb[1].lower()}\b"
    if name == "url" and (host := _HOST.match(value)):
        return _escaped(host[1])
    if name in _CHOICE and value.isidentifier():
        return f"(?i)^{value}$"
    # A model spells one file with a relative path or a full one.
    file = re.split(r"[/\\]", value.rstrip("/\\"))[-1]
    if _PATH.fullmatch(name) and 0 < len(file) < 100 and PLACEHOLDER not in file:
        return rf"(^|[/\\]){_escaped(file)}/?$" if "\\" in value else f"(^|/){_escaped(file)}/?$"
    return None
