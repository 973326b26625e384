"""Turns what today's readers give into exactly what release 0.1 read.

A fixture of version 1 finds its chat by a digest of its messages, and its samples by a hash of its request.
Both stay valid only if every message that joins such a fixture has first gone through these functions.
"""

import json

from msgspec.structs import replace

from failfirst.conversation.messages import (
    Block,
    Conversation,
    Document,
    Message,
    Text,
    Thinking,
    Tool,
    ToolReference,
    ToolUse,
    map_blocks,
)


def as_first_version(conversation: Conversation) -> Conversation:
    """Returns the conversation without all that version 2 added."""
    return replace(
        conversation,
        messages=[first_version_message(message) for message in conversation.messages],
        opener=first_version_message(conversation.opener) if conversation.opener else None,
        tools=first_version_tools(conversation.tools),
        inferred_tools=first_version_tools(conversation.inferred_tools),
        version=1,
        agent=None,
        folder=None,
        settings={},
        opening=[],
    )


def first_version_message(message: Message) -> Message:
    """Returns the message as release 0.1 read it. Call it before redaction."""
    content = map_blocks(message, _block).content
    return Message(message.id, message.role, content, message.compaction, message.meta, message.kept)


def first_version_tools(tools: list[Tool]) -> list[Tool]:
    return [Tool(tool.name, tool.input_schema, tool.description, tool.strict) for tool in tools]


def _block(block: Block) -> Block:
    match block:
        case ToolUse():
            return ToolUse(block.id, block.name, block.input)
        case Thinking():
            return Thinking(block.thinking, block.signature)
        case Document() | ToolReference():
            return Text(json.dumps(block.recorded, ensure_ascii=False))
    return block
