"""The reply that went wrong, and the history that the model had before it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from failfirst.chats.cut import find, positions
from failfirst.chats.dump import excerpt
from failfirst.checks.replies import recorded_reply
from failfirst.conversation.messages import Conversation, Message, ToolUse
from failfirst.conversation.replies import Reply
from failfirst.conversation.window import since_compaction
from failfirst.errors import InputError
from failfirst.sources.history import History, Span


@dataclass(frozen=True)
class Incident:
    at: str  # the id of the message that was named
    fixture: Conversation  # ends before the whole reply
    reply: Reply  # as recorded, secrets and all: only to be checked, never written or shown
    calls: list[ToolUse]  # redacted: those of the named message, else of the whole reply
    text: str  # redacted


def read_through_reply(read: Callable[[Span], History], at: str) -> History:
    """The chat as it stood then, even on a branch that was rewound since, but with all of the reply."""
    then = read(Span(end=at))
    if then.messages and then.messages[-1].role == "assistant":  # a reader may stop in mid-reply
        now, end = read(Span(start=at)), then.messages[-1].id
        position = find(now.messages, end)
        if position is not None and (last := _reply_around(now.messages, position)[-1]) > position:
            return read(Span(end=now.messages[last].id))
    return then


def find_incident(
    history: History, at: str, last: int | None, package: bool, reads: Sequence[str]
) -> Incident:
    if package and history.work:  # the calls that the store keeps apart precede the reply too
        history = replace(history, messages=history.work, work=None, numbered=False)
    messages = history.messages
    position = _position(history, at)
    reply = _reply_around(messages, position)
    if reply.start == 0:
        raise InputError(f"message {at} opens chat {history.id}, so there is no history to replay")
    start = 0 if package else max(0, reply.start - (last or since_compaction(messages, reply.start)))
    fixture = excerpt(history, range(start, reply.start), package=package, reads=reads, awaited=True)
    # Redacted with the window, since the reply may repeat one of its secrets without the label.
    redacted = excerpt(history, range(start, reply.stop)).messages[-len(reply) :]
    whole = recorded_reply(redacted)
    calls = redacted[position - reply.start].calls or whole.calls
    recorded = recorded_reply(messages[reply.start : reply.stop])
    return Incident(messages[position].id, fixture, recorded, calls, whole.text)


def _position(history: History, at: str) -> int:
    try:
        position = positions(history, Span(at, at)).start
    except InputError:
        raise InputError(f"chat {history.id} has no message {at}; `failfirst show` prints the ids") from None
    messages = history.messages
    if messages[position].role == "assistant":
        return position
    sides = {"before": range(position - 1, -1, -1), "after": range(position + 1, len(messages))}
    replies = [
        f"--at {id} is the one {side} it"
        for side, near in sides.items()
        if (id := next((messages[n].id for n in near if messages[n].role == "assistant"), None))
    ]
    kind = "a tool's result" if messages[position].results else "a user turn"
    fix = ", and ".join(replies) or "this chat has none"
    raise InputError(f"message {at} is {kind}; name the reply that went wrong: {fix}")


def _reply_around(messages: Sequence[Message], position: int) -> range:
    start, stop = position, position + 1
    while start and messages[start - 1].role == "assistant":
        start -= 1
    while stop < len(messages) and messages[stop].role == "assistant":
        stop += 1
    return range(start, stop)
