"""Replaces each secret in a conversation by a placeholder that is the same in every fixture."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from failfirst.conversation.messages import (
    Block,
    Conversation,
    Image,
    Message,
    Redaction,
    Text,
    Thinking,
    Tool,
    ToolResult,
    ToolUse,
)
from failfirst.conversation.secrets import Found, find_secrets, is_named_secret

_HEAD = 6  # a shorter secret is replaced only behind its label
_LONGEST = 256  # nor is a longer one looked for elsewhere: its pattern finds it
_Change = Callable[[str, str], str]  # takes a text and the name of the argument that holds it


class Secrets:
    """A secret that is recognised once is replaced wherever it stands."""

    def __init__(self) -> None:
        self.characters = 0
        self._kinds: dict[str, str] = {}

    def learn(self, message: Message) -> None:
        _message(message, self._learn)

    def _learn(self, text: str, name: str) -> str:
        self.characters += len(text)
        for start, end, kind in _recognised(text, name):
            self._kinds.setdefault(text[start:end], kind)
        return text

    def redact(self, conversation: Conversation, settled: int = 0) -> Conversation:
        """The last `settled` messages were redacted before: they lose only secrets known from elsewhere."""
        fresh = len(conversation.messages) - settled
        _conversation(conversation, lambda _, position: self._learn if position < fresh else _unchanged)
        if not self._kinds:
            return conversation
        placeholders, repeats = _placeholders(self._kinds), _Repeats(self._kinds)
        places: dict[str, dict[str, None]] = defaultdict(dict)

        def change(place: str, position: int) -> _Change:
            def substitute(text: str, name: str) -> str:
                found = [*repeats.find(text), *(_recognised(text, name) if position < fresh else ())]
                parts, done = [], 0
                for start, end, _ in sorted(found, key=lambda f: (f.start, -f.end)):
                    if end > done:
                        parts += [text[done:start], placeholders[text[start:end]]]
                        places[text[start:end]][place] = None
                        done = end
                return "".join(parts) + text[done:]

            return substitute

        redacted = _conversation(conversation, change)
        listed = {old.placeholder: old for old in conversation.redactions}
        for secret, ids in places.items():
            new = Redaction(placeholders[secret], self._kinds[secret], [])
            old = listed.get(new.placeholder, new)
            listed[new.placeholder] = replace(old, messages=list(ids | dict.fromkeys(old.messages)))
        return replace(redacted, redactions=list(listed.values()))


def _recognised(text: str, name: str) -> Iterator[Found]:
    if name and (kind := is_named_secret(name, text)):
        yield Found(0, len(text), kind)
    yield from find_secrets(text)


def _placeholders(secrets: dict[str, str]) -> dict[str, str]:
    """A short secret may be a weak one, so it gets a digest that countless other guesses share."""
    taken: dict[str, list[str]] = defaultdict(list)
    for secret in sorted(secrets):
        taken[hashlib.sha256(secret.encode()).hexdigest()[: 8 if len(secret) >= 24 else 3]].append(secret)
    return {
        secret: f"[REDACTED-{digest}{f'-{number}' if number > 1 else ''}]"
        for digest, sharing in taken.items()
        for number, secret in enumerate(sharing, 1)
    }


class _Repeats:
    """Finds known secrets by their first characters, in a time that does not grow with their number."""

    def __init__(self, kinds: dict[str, str]) -> None:
        # A password such as `postgres` is a word too, and replacing every use would rewrite the history.
        ordinary = re.compile(r"[A-Za-z]{1,11}|[a-z]{1,10}[_-][a-z]{1,10}|\d{1,8}")
        self._kinds = {
            s: k for s, k in kinds.items() if _HEAD <= len(s) <= _LONGEST and not ordinary.fullmatch(s)
        }
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for secret in self._kinds:
            self._lengths[secret[:_HEAD]].add(len(secret))
        columns = ({head[n] for head in self._lengths} for n in range(_HEAD))
        first, *rest = (f"[{re.escape(''.join(sorted(column)))}]" if column else "(?!)" for column in columns)
        self._heads = re.compile(f"{first}(?={''.join(rest)})")

    def find(self, text: str) -> Iterator[Found]:
        for match in self._heads.finditer(text):
            start = match.start()
            for length in self._lengths.get(text[start : start + _HEAD], ()):
                if (kind := self._kinds.get(text[start : start + length])) and start + length <= len(text):
                    yield Found(start, start + length, kind)


def _unchanged(text: str, _: str) -> str:
    return text


def _conversation(conversation: Conversation, at: Callable[[str, int], _Change]) -> Conversation:
    """`at` takes a place's name and position. What stands before the messages has position -1."""
    opener, system = conversation.opener, conversation.system
    return replace(
        conversation,
        system=system and at("system", -1)(system, ""),
        tools=[_tool(tool, at("tools", -1)) for tool in conversation.tools],
        opener=opener and _message(opener, at(opener.id, -1)),
        messages=[_message(m, at(m.id, position)) for position, m in enumerate(conversation.messages)],
    )


def _tool(tool: Tool, change: _Change) -> Tool:
    return replace(
        tool, description=change(tool.description, ""), input_schema=_value(tool.input_schema, change)
    )


def _message(message: Message, change: _Change) -> Message:
    return replace(message, content=[_block(block, change) for block in message.content])


def _block(block: Block, change: _Change) -> Any:
    """Ids, signatures and image data look like secrets and are none."""
    match block:
        case Text():
            return Text(change(block.text, ""))
        case Thinking():
            return replace(block, thinking=change(block.thinking, ""))
        case ToolUse():
            return replace(block, input=_value(block.input, change))
        case ToolResult(content=str(text)):
            return replace(block, content=change(text, ""))
        case ToolResult(content=list(blocks)):
            return replace(block, content=[_block(inner, change) for inner in blocks])
        case Image(source={"url": str(url)}):
            return Image({**block.source, "url": change(url, "")})
    return block


def _value(value: Any, change: _Change, name: str = "") -> Any:
    if isinstance(value, dict):
        return {change(key, ""): _value(inner, change, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [_value(inner, change, name) for inner in value]
    return change(value, name) if isinstance(value, str) else value
