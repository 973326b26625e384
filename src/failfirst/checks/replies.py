"""The assertions that are decided by looking at an agent's replies, with no model and no user code."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from failfirst.agents.codex.scripts import inner_calls
from failfirst.conversation.messages import Message, ToolUse, text_of
from failfirst.conversation.replies import Reply
from failfirst.outcomes import BrokenAssertion
from failfirst.suite.assertions import Assertions, CallPattern, TextMatch

_SHOWN = 300  # characters of evidence


def recorded_reply(messages: Sequence[Message]) -> Reply:
    """A run of assistant messages from a history, as if a model had just answered with it."""
    text = text_of([block for message in messages for block in message.content])
    return Reply(text, [call for message in messages for call in message.calls])


def calls_in(replies: Sequence[Reply]) -> list[ToolUse]:
    """In order, each script followed by the calls that it makes."""
    return [each for reply in replies for call in reply.calls for each in (call, *inner_calls(call))]


def text_in(replies: Sequence[Reply]) -> str:
    return "\n".join(reply.text for reply in replies if reply.text)


def forbidden(assertions: Assertions, replies: Sequence[Reply]) -> list[BrokenAssertion]:
    """What the replies do that they must not. Nothing that came after could undo it."""
    # The words of a refusal are the provider's.
    calls, text = calls_in(replies), text_in([reply for reply in replies if reply.stop != "refused"])
    broken = [
        BrokenAssertion(f"does not call {pattern}", "no such call", describe_call(call)[:_SHOWN])
        for pattern in assertions.tools_not_called
        if (call := next((call for call in calls if matches(pattern, call)), None))
    ]
    return broken + [
        BrokenAssertion(f"does not say {words!r}", "no such text", text[:_SHOWN])
        for words in assertions.response_not_contains
        if _says(text, words)
    ]


def missing(assertions: Assertions, replies: Sequence[Reply]) -> list[BrokenAssertion]:
    """What the replies must do and do not."""
    calls, text = calls_in(replies), text_in(replies)
    wanted = [f"calls {p}" for p in assertions.tools_called if not any(matches(p, call) for call in calls)]
    rest = iter(calls)
    if not all(any(matches(pattern, call) for call in rest) for pattern in assertions.tool_order):
        wanted.append(f"calls {', then '.join(map(str, assertions.tool_order))}")
    made = ", ".join(map(describe_call, calls))[:_SHOWN] if wanted else ""
    unsaid = [f"says {words!r}" for words in assertions.response_contains if not _says(text, words)]
    unsaid += [f"matches {regex!r}" for regex in assertions.response_matches if not re.search(regex, text)]
    return [BrokenAssertion(promise, "such a call", made or "no call") for promise in wanted] + [
        BrokenAssertion(promise, "such text", text[:_SHOWN] or "no text") for promise in unsaid
    ]


def matches(pattern: CallPattern, call: ToolUse) -> bool:
    return call.name == pattern.name and all(
        name in call.input and _fits(wanted, call.input[name]) for name, wanted in pattern.args.items()
    )


def describe_call(call: ToolUse) -> str:
    arguments = ", ".join(f"{name}={_json(value)}" for name, value in call.input.items())
    return f"{call.name}({arguments})"


def _fits(wanted: Any, value: Any) -> bool:
    if isinstance(wanted, TextMatch):
        return any(
            (wanted.contains is None or wanted.contains in text)
            and (wanted.matches is None or re.search(wanted.matches, text))
            for text in _spellings(value)
        )
    if isinstance(wanted, dict | list):
        return bool(wanted == value)
    # Models write 8080 and "8080" alike, and to Python True is 1.
    same = wanted == value and isinstance(wanted, bool) == isinstance(value, bool)
    return same or _text(wanted) == _text(value)


def _spellings(value: Any) -> Iterator[str]:
    """A command may come as a list of words, and text may lie deep in an object."""
    if isinstance(value, list):
        yield " ".join(map(_text, value))
    yield _text(value)
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _spellings(item)


def _says(text: str, words: str) -> bool:
    return words.casefold() in text.casefold()


def _text(value: Any) -> str:
    return value if isinstance(value, str) else _json(value)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
