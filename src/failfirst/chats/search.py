"""Finds the chats, and the threads, in which something was said or called."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from failfirst.chats.catalog import list_chats, open_chat, open_file
from failfirst.chats.location import Source
from failfirst.conversation.messages import Message
from failfirst.errors import InputError
from failfirst.sources.history import History, Span, Summary

_LEAD, _EXCERPT = 20, 200  # characters before a hit, and in all


class Hit(NamedTuple):
    """The newest message that matches."""

    thread: str | None
    message: str
    excerpt: str


class Listed(NamedTuple):
    chat: Summary
    hits: list[Hit]


def search_chats(source: Source, root: Path, grep: str | None, tool: str | None) -> Iterator[Listed]:
    """Yields the chats that hold the text and call the tool, newest first. `grep` ignores case."""
    for chat in list_chats(source, root):
        if not grep and not tool:
            yield Listed(chat, [])
        elif hits := list(_hits(chat, source, root, (grep or "").lower(), (tool or "").lower())):
            yield Listed(chat, hits)


def _hits(chat: Summary, source: Source, root: Path, grep: str, tool: str) -> Iterator[Hit]:
    if chat.kind == "sql":
        history = open_chat(chat.id, source, root, Span())
    else:
        history = open_file(Path(chat.path), chat.id, root, Span())
    if hit := _hit(history, grep, tool):
        yield Hit(None, *hit)
    for thread in history.threads():
        try:
            hit = _hit(thread.read(Span()), grep, tool)
        except InputError:  # the chat names a thread that is gone
            continue
        if hit:
            yield Hit(thread.id, *hit)


def _hit(history: History, grep: str, tool: str) -> tuple[str, str] | None:
    """Returns the newest hit, if both the text and the tool occur. A call that has both is preferred."""
    messages = history.work or history.messages
    said, called = None, False
    for position in reversed(range(history.inherited, len(messages))):
        message = messages[position]
        for name, text in _pieces(message):
            at = text.lower().find(grep)
            called = called or name == tool
            if at >= 0:
                start = max(0, at - _LEAD)
                hit = (message.id, ("…" if start else "") + text[start : start + _EXCERPT])
                if not tool or name == tool:
                    return hit
                said = said or hit
    return said if called else None


def _pieces(message: Message) -> Iterator[tuple[str | None, str]]:
    """Yields each text of the message, with its tool's name if it is a call."""
    from failfirst.agents.tools import inner_calls  # a plain listing does without the tools' tables

    for call in message.calls:
        for each in (*inner_calls(call), call):
            yield each.name.lower(), " ".join([each.name, *_values(each.input.values())])
    yield from ((None, text) for text in (message.text, *(result.text for result in message.results)))


def _values(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, dict | list):
            yield from _values(value.values() if isinstance(value, dict) else value)
        else:
            yield str(value)
