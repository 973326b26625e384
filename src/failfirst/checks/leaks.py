"""Copies of a rule that would reach the control, which then is no control."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from failfirst.conversation.messages import Message, Text, Tool, ToolResult, ToolUse
from failfirst.files import shown
from failfirst.rules.file import Rule
from failfirst.store.results import Leak
from failfirst.suite.test import Test

_TELLING = 20  # bytes from which a sentence is not met by chance
_SHORTEST = 8
_WORD = re.compile(r"[^\W_]+")
_BULLET = re.compile(r"^[\s>]*(?:[-*+]|#+|\d+[.)])\s+")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f])")
_ONLY_CODE = re.compile(r"\W*`[^`]*`\W*")

Passage = tuple[str, str, str]  # an id, its place in words, its text


def find_leaks(test: Test, passages: Iterable[Passage]) -> list[Leak]:
    """Where the control's own rules, its base prompt or those passages repeat what it should lack."""
    sentences = {_plain(each): each for rule in _removed(test) for each in _sentences(rule)}
    if not sentences or test.arms == ("with_rule",):
        return []
    # Most texts lack even the longest word, which is far quicker to look for.
    clues = {plain: max(plain.split(), key=len) for plain in sentences}
    leaks = {}
    for id, place, text in (*_own_passages(test), *passages):
        folded = _folded(text)
        if suspects := [plain for plain, clue in clues.items() if clue in folded]:
            words = _plain(text)
            if found := next((plain for plain in suspects if plain in words), None):
                leaks[id] = Leak(id, place, sentences[found])
    return list(leaks.values())


def message_passages(messages: Iterable[Message]) -> Iterator[Passage]:
    for message in messages:
        for block in message.content:
            if isinstance(block, Text | ToolResult):
                kind = "a tool result" if isinstance(block, ToolResult) else f"{message.role} text"
                yield message.id, f"message {message.id} ({kind})", block.text
            elif isinstance(block, ToolUse):
                place = f"message {message.id} (a call to {block.name})"
                yield message.id, place, "\n".join(_strings(block.input))


def tool_passages(tools: Iterable[Tool]) -> Iterator[Passage]:
    for tool in tools:
        text = "\n".join([tool.description, *_strings(tool.input_schema)])
        yield tool.name, f"the description of {tool.name}", text


def _removed(test: Test) -> list[Rule]:
    """With --rules, the project's own wording counts too: it is the one that a history would quote."""
    if test.removes_all:
        gone = [*test.rules.rules, *test.project_rules.rules]
    else:
        named = list(test.removed)
        for name in test.file.rule if named and test.project_rules != test.rules else ():
            with suppress(ValueError):
                named.append(test.project_rules.find(name))
        gone = _inside(named, test)
    # A heading only names a topic, unless nothing stands under it.
    return [rule for rule in gone if rule.kind != "heading" or rule.end == rule.line]


def _inside(named: Sequence[Rule], test: Test) -> list[Rule]:
    rules = [*test.rules.rules, *test.project_rules.rules]
    return [rule for rule in rules if any(outer.contains(rule) for outer in named)]


def _sentences(rule: Rule) -> list[str]:
    """Line by line, since a file that a tool has read comes back with its lines numbered.

    Code is left out: an agent that runs the command which a rule names has not read the rule.
    """
    lines, fenced = [], False
    for line in rule.text.split("\n"):
        if line.lstrip().startswith(("```", "~~~")):
            fenced = not fenced
        elif not fenced:
            lines.append(_BULLET.sub("", line).strip())
    pieces = [p for line in lines for p in _SENTENCE_END.split(line) if not _ONLY_CODE.fullmatch(p)]
    telling = [piece for piece in pieces if _size(piece) >= _TELLING]
    whole = " ".join(pieces)
    return telling or ([whole] if _size(whole) >= _SHORTEST and len(_plain(whole).split()) > 1 else [])


def _own_passages(test: Test) -> Iterator[Passage]:
    if test.system:
        yield "system", "the system prompt", test.system
    for file in test.rules.files if test.removed else ():
        for rule in file.rules:
            if not any(gone.contains(rule) for gone in test.removed):
                yield rule.place, f"{shown(file.path)}, line {rule.line}", rule.title


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _strings(item)


def _plain(text: str) -> str:
    return " ".join(_WORD.findall(_folded(text)))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def _size(text: str) -> int:
    return len(_plain(text).encode())
