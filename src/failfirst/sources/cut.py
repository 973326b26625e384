"""Cuts a window out of a history, reading as little beyond it as it can."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence

from failfirst.conversation.messages import Conversation, Image, Message, ToolResult, ToolUse
from failfirst.conversation.tools import infer_tools
from failfirst.conversation.window import crosses_compaction, opens_turn, pair_calls
from failfirst.errors import InputError
from failfirst.files import MIB
from failfirst.sources.history import History, Span
from failfirst.sources.log import LogMessages

LOOK_BACK = 1_000  # messages before a window in which the call of a result is looked for
_LARGE_IMAGE = 5 * MIB


def find(messages: Sequence[Message], id: str) -> int | None:
    if isinstance(messages, LogMessages):
        return messages.ids.index(hash(id)) if hash(id) in messages.ids else None
    return next((position for position, message in enumerate(messages) if message.id == id), None)


def positions(history: History, span: Span) -> range:
    """Where the span lies. An empty one is an error."""
    low = 0 if span.start is None else _bound(history, span.start, is_end=False)
    high = len(history.messages) if span.end is None else _bound(history, span.end, is_end=True)
    if not history.messages and span.start is None and span.end is None:
        fix = "name one of its threads with --thread" if history.threads() else "choose another chat"
        cause = f" ({history.warnings[0]})" if history.warnings else ""
        raise InputError(f"chat {history.id} has no messages{cause}; {fix}")
    if low >= high:
        raise InputError(
            f"chat {history.id} has no messages from {span.start or 'its start'} to {span.end or 'its end'}; "
            "START comes first, and `failfirst show` prints the ids"
        )
    return range(max(low, high - span.last) if span.last else low, high)


def _bound(history: History, id: str, is_end: bool) -> int:
    messages = history.messages
    if (position := find(messages, id)) is not None:
        return position + is_end
    if history.numbered and id.isdecimal() and len(id) < 100:
        search = bisect_right if is_end else bisect_left
        return search(messages, int(id), key=lambda message: int(message.id.removeprefix("line-")))
    if not history.numbered and len(id) >= 4:
        starting = [
            n for n, message in enumerate(messages) if message.id.startswith(id) and len(message.id) > 12
        ]
        if len(starting) == 1:
            return starting[0] + is_end
    hint = f"; the archived one is a{id}" if find(messages, f"a{id}") is not None else ""
    raise InputError(f"chat {history.id} has no message {id}{hint}; `failfirst show` prints the ids")


def cut(history: History, asked: range) -> Conversation:
    """The messages at these positions, from earlier if a call would be parted from its result."""
    everything = history.messages
    low = _opening(everything, asked)
    messages = list(everything[low : asked.stop])
    warnings = []
    if low < asked.start:
        warnings.append(
            f"the window starts at message {messages[0].id}, not {messages[asked.start - low].id}, to keep "
            f"a call with its result: {len(messages)} messages"
        )
    if crosses_compaction(messages):
        after = next(message.id for message in reversed(messages) if message.compaction)
        warnings.append(
            f"the window crosses a compaction before message {after}; the model never saw it whole"
        )
    opener = None if opens_turn(messages[0]) else next(filter(opens_turn, _candidates(everything, low)), None)
    calls = (
        [everything.shapes.message()] if isinstance(everything, LogMessages) else history.work or everything
    )
    return Conversation(
        messages,
        system=history.system,
        tools=history.tools,
        inferred_tools=[] if history.tools else infer_tools(calls),
        model=history.model,
        opener=opener,
        older=history.older + low,
        warnings=[*warnings, *_faults(messages)],
    )


def _opening(messages: Sequence[Message], asked: range) -> int:
    low = asked.start
    waiting: dict[str, list[int]] = {}  # the positions of results whose call has not been met, by id
    for position in reversed(range(asked.stop if low else 0)):
        if position < low and (position < low - LOOK_BACK or all(at[0] < low for at in waiting.values())):
            break
        for block in reversed(messages[position].content):
            if isinstance(block, ToolResult):
                waiting.setdefault(block.tool_use_id, []).append(position)
            elif isinstance(block, ToolUse) and (results := waiting.get(block.id)):
                if results.pop() >= low:
                    low = min(low, position)
                if not results:
                    del waiting[block.id]
    return low


def _candidates(messages: Sequence[Message], before: int) -> Iterator[Message]:
    for position in reversed(range(before)):
        if not isinstance(messages, LogMessages) or messages.may_open[position]:
            yield messages[position]


def _faults(messages: list[Message]) -> Iterator[str]:
    pairs = pair_calls(messages)
    paired = {*pairs, *pairs.values()}
    calls: Counter[str] = Counter()
    for position, message in enumerate(messages):
        for index, block in enumerate(message.content):
            inner = block.content if isinstance(block, ToolResult) else [block]
            sizes = (
                [len(str(b.source.get("data"))) for b in inner if isinstance(b, Image)]
                if isinstance(inner, list)
                else []
            )
            if sizes and max(sizes) > _LARGE_IMAGE:
                yield f"message {message.id}: a model may refuse its image of {max(sizes) // MIB} MiB"
            if isinstance(block, ToolUse):
                calls[block.id] += 1
                if calls[block.id] == 2 and block.id:
                    yield f"message {message.id}: call id {block.id} is reused; results go to the nearest"
                if (position, index) not in paired:
                    yield f"message {message.id}: the call of {block.name} has no result in this window"
            elif isinstance(block, ToolResult) and (position, index) not in paired:
                yield f"message {message.id}: a result has no call"
