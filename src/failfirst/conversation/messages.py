"""The one form that every history takes inside failfirst. Blocks are Anthropic's."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, Literal

from msgspec import Struct, field

UNPARSED = "_unparsed_arguments"
VERSION = 2  # of the conversations that are cut from a chat today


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
    namespace: str = ""  # the group of tools that it belongs to, as in OpenAI's Responses API
    free_form: bool = False  # the tool takes plain text, which stands in `input` under "input"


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
    time: float | None = None  # in seconds since 1970
    context_tokens: int = 0  # of a reply: the size of the prompt that drew it, if the store has it
    phase: str = ""  # of a reply in OpenAI's Responses API: "commentary" or "final_answer"
    sent_as: Literal["developer", "system"] | None = None  # of a `meta` message that had one of these roles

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
    namespace: str = ""
    namespace_description: str = ""
    free_form: dict[str, Any] | None = None  # of a tool that takes plain text: OpenAI's `format` for it
    deferred: bool = False  # the model does not see it until a tool search has found it


class Redaction(Struct, frozen=True):
    placeholder: str
    kind: str
    messages: list[str]


def _always_written(default: Any) -> Any:
    """Returns a field that is encoded even when it has its default, which msgspec then cannot recognise."""
    return field(default_factory=lambda: copy(default))


class Conversation(Struct, frozen=True, omit_defaults=True):
    """A chat, or a window of one.

    Stored runs know their history by a hash of this JSON. So that a history of release 0.1 keeps its hash,
    the fields of that release are always written, and later ones only when they are set.
    """

    messages: list[Message]
    source: dict[str, Any] = _always_written({})  # "kind", "chat", and how to read it again
    system: str | None = _always_written(None)
    tools: list[Tool] = _always_written([])
    inferred_tools: list[Tool] = _always_written([])  # from the whole chat, where it has no schemas
    model: str | None = _always_written(None)  # as the store names it
    opener: Message | None = _always_written(None)  # the prompt of the turn in which `messages` starts
    older: int = _always_written(0)  # messages of the chat that lie before this window
    redactions: list[Redaction] = _always_written([])
    warnings: list[str] = _always_written([])  # from reading; not saved in a fixture
    version: int = 1  # 1 is replayed as release 0.1 replayed it, so that its stored samples stay valid
    agent: str | None = None  # an Agent's kind
    folder: str | None = None  # where the agent worked
    settings: dict[str, Any] = field(default_factory=dict)  # the model's, such as "thinking" and "effort"
    # What the agent's program wrote before the window and the model still saw, such as the rule files.
    opening: list[Message] = field(default_factory=list)


def text_of(blocks: Sequence[Block]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, Text))


def reply_spans(messages: Sequence[Message]) -> Iterator[range]:
    """Yields the positions of each run of assistant messages."""
    start = None
    for position, message in enumerate(messages):
        if message.role == "assistant" and start is None:
            start = position
        elif message.role == "user" and start is not None:
            yield range(start, position)
            start = None
    if start is not None:
        yield range(start, len(messages))
