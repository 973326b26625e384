"""Agents copy their rules files into the prompt and the history. Those copies would reach the control."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from failfirst.agents import AGENTS
from failfirst.agents.agent import Wrapper
from failfirst.conversation.messages import Block, Conversation, Message, Text, ToolResult

_OPENCODE = "opencode"
_RECORDING = "recording"  # of `failfirst record` or of the built-in agent, so its wrappers are some agent's
# OpenCode's prompt has no closing mark, so the copy ends where the next part begins.
_UNCLOSED = r"[^\n]*\n.*?(?=^Skills provide specialized instructions|^<mcp_instructions>|\Z)"
_OF_OPENCODE = re.compile(rf"^Instructions from: \S{_UNCLOSED}", re.DOTALL | re.MULTILINE)
# In a prompt of unknown origin, the line must name a rules file or follow OpenCode's environment.
_LIKE_OPENCODE = re.compile(
    r"^(?:(?<=</env>\n)Instructions from: \S"
    rf"|Instructions from: [^\n]*[/\\](?:AGENTS|CLAUDE|CONTEXT)\.md$){_UNCLOSED}",
    re.DOTALL | re.MULTILINE,
)


class Markers(NamedTuple):
    """Decides whose wrappers count in a history."""

    kind: str | None = None  # of the history's source
    known: Sequence[str] = ()  # the texts of the project's rule files

    def spans(self, text: str, wrapper: Wrapper) -> Iterator[tuple[int, int]]:
        """Yields the start and the end of each copy that the wrapper marks."""
        if wrapper.closing not in text:
            return
        position, opening = 0, re.compile(wrapper.opening)
        while (found := opening.search(text, position)) and (
            end := text.find(wrapper.closing, found.end())
        ) >= 0:
            position = end + len(wrapper.closing)
            if self._is_an_agents(text[found.start() : position], wrapper):
                yield found.start(), position

    @property
    def wrappers(self) -> list[Wrapper]:
        agents = [AGENTS[self.kind]] if self.kind in AGENTS else AGENTS.values()
        return [wrapper for agent in agents for wrapper in agent.wrappers]

    def _is_an_agents(self, copy: str, wrapper: Wrapper) -> bool:
        if self.kind in AGENTS or self.kind == _RECORDING or re.search(wrapper.evidence, copy):
            return True
        return any(text in copy for text in filter(None, map(str.strip, self.known)))


def without_injected(
    messages: Sequence[Message], markers: Markers | None = None
) -> tuple[list[Message], list[str]]:
    """Returns the messages without those copies, and the ids of the messages that held any."""
    kept, ids = [], []
    for message in messages:
        if message.role == "user":
            content = [_cleaned(block, markers or Markers()) for block in message.content]
            if content != message.content:
                ids.append(message.id)
                message = replace(message, content=content)
        kept.append(message)
    return kept, ids


def context_of(message: Message, agent: str | None) -> Message | None:
    """Returns the part of a message that the agent's harness wrote, or None if there is none."""
    if message.role != "user":
        return None
    if message.meta and not message.results and not message.compaction:
        return message
    blocks: list[Block] = [Text(copy) for copy in _wrapped(message.text, agent)]
    return Message(message.id, "user", blocks, meta=True) if blocks else None


def opening_before(whole: Conversation, window: Conversation) -> list[Message]:
    """Returns what the harness wrote before the window: at the chat's opening, and rule files later on."""
    agent = whole.agent
    left_out = whole.messages[: len(whole.messages) - len(window.messages)]
    opening: list[Message] = list(whole.opening)
    has_replied = whole.older > 0
    for message in left_out:
        if message.compaction:
            opening, has_replied = [], False
        has_replied = has_replied or message.role == "assistant"
        if (not has_replied or any(_wrapped(message.text, agent))) and (
            context := context_of(message, agent)
        ):
            opening.append(context)
    return opening


def _wrapped(text: str, agent: str | None) -> list[str]:
    """Returns the copies of rule files and of skills in a known agent's text."""
    if agent not in AGENTS:
        return []
    if (start := AGENTS[agent].skill_start) and text.startswith(start):
        return [text]
    markers = Markers(agent)
    # An agent's wrappers may nest, and the outermost is listed first.
    found = (list(markers.spans(text, wrapper)) for wrapper in markers.wrappers)
    return [text[start:end] for start, end in next(filter(None, found), [])]


def split_system(system: str, known: Sequence[str], kind: str | None = None) -> list[str]:
    """Returns a recorded prompt without its rules: the text before them and the text after, or the whole.

    `known` are rules files, which a harness of the user's own may have pasted in with no wrapper.
    """
    parts = _around_wrappers(system, Markers(kind, known))
    if kind == _OPENCODE or kind not in AGENTS:
        unclosed = _OF_OPENCODE if kind == _OPENCODE else _LIKE_OPENCODE
        parts = [piece for part in parts for piece in unclosed.split(part)]
    return around_texts(parts, known)


def around_texts(parts: list[str], known: Sequence[str]) -> list[str]:
    """Returns a prompt's parts without the known texts: what precedes the first gap, and the rest."""
    for text in filter(None, map(str.strip, known)):
        for copy in dict.fromkeys((text, text.replace("\n", "\r\n"))):
            parts = [piece for part in parts for piece in part.split(copy)]
    return [parts[0], "".join(parts[1:])] if len(parts) > 1 else parts


def marked_rules(system: str, rules: Iterable[str]) -> str:
    """Returns the prompt with its rules wrapped, so that `split_system` finds them even once reworded."""
    for text in filter(None, map(str.strip, rules)):
        system = system.replace(text, f"<project_instructions>\n{text}\n</project_instructions>", 1)
    return system


def _cleaned(block: Block, markers: Markers) -> Block:
    match block:
        case Text(text=text):
            return Text("".join(_around_wrappers(text, markers)))
        case ToolResult(content=str(text)):
            return replace(block, content="".join(_around_wrappers(text, markers)))
        case ToolResult(content=list(parts)):
            return replace(block, content=[_cleaned(part, markers) for part in parts])
    return block


def _around_wrappers(text: str, markers: Markers) -> list[str]:
    parts = [text]
    for wrapper in markers.wrappers:
        if wrapper.closing in text:
            parts = [piece for part in parts for piece in _around(part, markers.spans(part, wrapper))]
    return parts


def _around(text: str, spans: Iterable[tuple[int, int]]) -> Iterator[str]:
    position = 0
    for start, end in spans:
        yield text[position:start]
        position = end
    yield text[position:]
