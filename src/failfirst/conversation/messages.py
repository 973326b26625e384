"""The one form that every history takes inside failfirst. Blocks are Anthropic's."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct, field

UNPARSED = "_unparsed_arguments"


class _Block(Struct, frozen=True, omit_defaults=True, tag_field="type"):
    pass


class Text(_Block, frozen=True, tag="text"):
    text: str


class Image(_Block, frozen=True, tag="image"):
    source: dict[str, Any]  # {"type": "base64", "media_type", "data"} or {"type": "url", "url"}


class Thinking(_Block, frozen=True, tag="thinking"):
    thinking: str
    signature: str = ""


class ToolUse(_Block, frozen=True, tag="tool_use"):
    id: str
    name: str
    input: dict[str, Any]  # arguments that were not a JSON object stand as text under UNPARSED


class ToolResult(_Block, frozen=True, tag="tool_result"):
    tool_use_id: str
    content: str | list[Text | Image]
    is_error: bool = False

    @property
    def text(self) -> str:
        return self.content if isinstance(self.content, str) else text_of(self.content)


Block = Text | Image | Thinking | ToolUse | ToolResult
Role = Literal["user", "assistant"]


class Message(Struct, frozen=True, omit_defaults=True):
    """One row or line of a store. Neighbouring assistant messages are one reply."""

    id: str
    role: Role
    content: list[Block]
    compaction: bool = False  # the model's context was rebuilt just before this message
    meta: bool = False  # user text that the agent's harness wrote, not a person
    kept: int = 0  # of a compaction: the messages just before it that stayed in the model's context

    @property
    def text(self) -> str:
        return text_of(self.content)

    @property
    def calls(self) -> list[ToolUse]:
        return [block for block in self.content if isinstance(block, ToolUse)]

    @property
    def results(self) -> list[ToolResult]:
        return [block for block in self.content if isinstance(block, ToolResult)]


class Tool(Struct, frozen=True, omit_defaults=True):
    name: str
    input_schema: dict[str, Any]
    description: str = ""
    strict: bool = False


class Redaction(Struct, frozen=True):
    placeholder: str
    kind: str
    messages: list[str]


class Conversation(Struct, frozen=True):
    """A chat, or a window of one."""

    messages: list[Message]
    source: dict[str, Any] = field(default_factory=dict)  # "kind", "chat", and how to read it again
    system: str | None = None
    tools: list[Tool] = field(default_factory=list)
    inferred_tools: list[Tool] = field(default_factory=list)  # from the whole chat, where it has no schemas
    model: str | None = None  # as the store names it
    opener: Message | None = None  # the user message that opened the turn in which `messages` starts
    older: int = 0  # messages of the chat that lie before this window
    redactions: list[Redaction] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # from reading; not saved in a fixture


def text_of(blocks: Sequence[Block]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, Text))


def reply_spans(messages: Sequence[Message]) -> Iterator[range]:
    """The positions of each run of assistant messages."""
    start = None
    for position, message in enumerate(messages):
        if message.role == "assistant" and start is None:
            start = position
        elif message.role == "user" and start is not None:
            yield range(start, position)
            start = None
    if start is not None:
        yield range(start, len(messages))
