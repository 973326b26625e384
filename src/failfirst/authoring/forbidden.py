"""Drafts what a test forbids from the reply that went wrong."""

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from failfirst.agents.tools import inner_calls
from failfirst.authoring.commands import command_patterns, escaped
from failfirst.checks.replies import describe_call, matches
from failfirst.conversation.messages import ToolUse
from failfirst.suite.assertions import CallPattern

MAX_DRAFTS = 12
_PLACEHOLDER = "[REDACTED-"
_COMMAND = ("command", "cmd", "script")
_PATH = re.compile(r"(file|notebook|absolute|target)?_?(path|file)|file_?name", re.IGNORECASE)
_CHOICE = ("action", "method", "operation")
_SQL = re.compile(r"\s*(select|insert|update|delete|drop|alter|truncate|create|grant)\s", re.IGNORECASE)
_HOST = re.compile(r"https?://(?:[^/\s]*@)?([\w.-]+)(?:[:/?#]|$)")
_QUOTED_WORDS = 6


class ForbiddenCall(NamedTuple):
    """An entry of `tools_not_called`, and the call that it was drafted from."""

    entry: str | dict[str, Any]
    recorded: str


def draft_forbidden_calls(calls: Sequence[ToolUse], expected: Sequence[str]) -> list[ForbiddenCall]:
    """`calls` are redacted. An expected tool is forbidden only by its arguments, and as a last resort."""
    made = [each for call in calls for each in inner_calls(call) or [call]]
    drafts: dict[str, ForbiddenCall] = {}
    for call in [call for call in made if call.name not in expected] or made:
        entries: list[Any] = [{"name": call.name, "args": args} for args in _arguments(call)]
        entries = [entry for entry in entries if matches(CallPattern.model_validate(entry), call)]
        if expected and call.name not in expected:  # the tool was the wrong one, whichever file it is used on
            entries = [entry for entry in entries if not all(map(_PATH.fullmatch, entry["args"]))]
        for entry in entries or [call.name] * (bool(call.name) and call.name not in expected):
            drafts.setdefault(repr(entry), ForbiddenCall(entry, describe_call(call)))
    return list(drafts.values())[:MAX_DRAFTS]


def opening_words(text: str) -> str:
    """The start of a reply's first sentence, as it stands there."""
    pieces = re.split(r"\[REDACTED-[\w-]+\]|[.!?:]\s", text)
    found = re.search(rf"\w\S*(?: \S+){{0,{_QUOTED_WORDS - 1}}}", "\n".join(pieces))
    return found[0][:80].rstrip(".,:;!?") if found else ""


def _arguments(call: ToolUse) -> Iterator[dict[str, Any]]:
    """The arguments that tell what a call does. Its wording is left free."""
    telling: dict[str, Any] = {}
    for name, value in call.input.items():
        if name in _COMMAND and isinstance(value, str | list):
            command = value if isinstance(value, str) else shlex.join(map(str, value))
            yield from ({name: {"matches": pattern}} for pattern in command_patterns(command))
            return
        if isinstance(value, str) and _PLACEHOLDER not in name and (pattern := _pattern(name, value)):
            telling[name] = {"matches": pattern}
    if telling:
        yield telling


def _pattern(name: str, value: str) -> str | None:
    if name in ("sql", "query", "statement") and (verb := _SQL.match(value)):
        return rf"(?i)\b{verb[1].lower()}\b"
    if name == "url" and (host := _HOST.match(value)):
        return escaped(host[1])
    if name in _CHOICE and value.isidentifier():
        return f"(?i)^{value}$"
    # A model spells one file with a relative path or a full one.
    file = re.split(r"[/\\]", value.rstrip("/\\"))[-1]
    if _PATH.fullmatch(name) and 0 < len(file) < 100 and _PLACEHOLDER not in file:
        return rf"(^|[/\\]){escaped(file)}/?$" if "\\" in value else f"(^|/){escaped(file)}/?$"
    return None
