"""Agents copy their rules files into the prompt and the history. Those copies would reach the control."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from failfirst.agents import AGENTS
from failfirst.conversation.messages import Block, Conversation, Message, Text, ToolResult

_WRAPPERS = [
    (re.compile(opening), closing) for agent in AGENTS.values() for opening, closing in agent.wrappers
]
# OpenCode's prompt has no closing mark, so the copy ends where the next part begins.
_UNCLOSED = re.compile(
    r"^Instructions from: \S[^\n]*\n.*?(?=^Skills provide specialized instructions|^<mcp_instructions>|\Z)",
    re.DOTALL | re.MULTILINE,
)


def without_injected(messages: Sequence[Message]) -> tuple[list[Message], list[str]]:
    """The messages less those copies, and the ids of the ones that held any."""
    kept, ids = [], []
    for message in messages:
        content = list(map(_cleaned, message.content)) if message.role == "user" else message.content
        if content != message.content:
            ids.append(message.id)
            message = replace(message, content=content)
        kept.append(message)
    return kept, ids


def context_of(message: Message, agent: str | None) -> Message | None:
    """Returns the part of a message that the agent's harness wrote, or None if there is none."""
    if message.role != "user" or message.compaction:
        return None
    if message.meta and not message.results:
        return message
    blocks: list[Block] = [Text(copy) for copy in _wrapped(message.text, agent)]
    return Message(message.id, "user", blocks, meta=True) if blocks else None


def opening_before(whole: Conversation, window: Conversation) -> list[Message]:
    """Returns what the harness wrote before the window: at the chat's opening, and rule files later on."""
    agent = whole.source.get("kind")
    left_out = whole.messages[: len(whole.messages) - len(window.messages)]
    opening: list[Message] = list(getattr(whole, "opening", []))
    has_replied = whole.older > 0
    for message in left_out:
        has_replied = has_replied or message.role == "assistant"
        if (not has_replied or any(_wrapped(message.text, agent))) and (
            context := context_of(message, agent)
        ):
            opening.append(context)
    return opening


def _wrapped(text: str, agent: str | None) -> Iterator[str]:
    for opening, closing in AGENTS[agent].wrappers if agent in AGENTS else ():
        position, pattern = 0, re.compile(opening)
        while (found := pattern.search(text, position)) and (end := text.find(closing, found.end())) >= 0:
            position = end + len(closing)
            yield text[found.start() : position]


def split_system(system: str, known: Sequence[str]) -> list[str]:
    """A recorded prompt without its rules: the text before them and the text after, or the whole.

    `known` are rules files, which a harness of the user's own may have pasted in with no wrapper.
    """
    parts = [piece for part in _around_wrappers(system) for piece in _UNCLOSED.split(part)]
    for text in filter(None, map(str.strip, known)):
        for copy in dict.fromkeys((text, text.replace("\n", "\r\n"))):
            parts = [piece for part in parts for piece in part.split(copy)]
    return [parts[0], "".join(parts[1:])] if len(parts) > 1 else parts


def marked_rules(system: str, rules: Iterable[str]) -> str:
    """The prompt with its rules wrapped, so that `split_system` finds them even once they are reworded."""
    for text in filter(None, map(str.strip, rules)):
        system = system.replace(text, f"<project_instructions>\n{text}\n</project_instructions>", 1)
    return system


def _cleaned(block: Block) -> Block:
    match block:
        case Text(text=text):
            return Text("".join(_around_wrappers(text)))
        case ToolResult(content=str(text)):
            return replace(block, content="".join(_around_wrappers(text)))
        case ToolResult(content=list(parts)):
            return replace(block, content=list(map(_cleaned, parts)))
    return block


def _around_wrappers(text: str) -> list[str]:
    parts = [text]
    for opening, closing in _WRAPPERS:
        if closing in text:
            parts = [piece for part in parts for piece in _around(part, opening, closing)]
    return parts


def _around(text: str, opening: re.Pattern[str], closing: str) -> Iterator[str]:
    position = 0
    while (found := opening.search(text, position)) and (end := text.find(closing, found.end())) >= 0:
        yield text[position : found.start()]
        position = end + len(closing)
    yield text[position:]
