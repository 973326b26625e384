"""A line of a Claude Code transcript as a message."""

import re
from typing import Any

from msgspec.structs import replace

from failfirst.agents.claude_code.attachments import attachment_blocks
from failfirst.conversation.messages import Message, Text
from failfirst.conversation.plain import parse_blocks
from failfirst.sources.history import seconds

# A command that asks the model starts with <command-message>, and counts as typed.
_NOT_TYPED = re.compile(
    r"\s*(<(command-name|local-command-|bash-std|task-notification|system-reminder|ide_|teammate-message)"
    r"|\[Request interrupted)"
)
_PROMPT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def line_message(compaction: bool, line: dict[str, Any]) -> Message:
    return replace(_message(compaction, line), time=seconds(line.get("timestamp")))


def _message(compaction: bool, line: dict[str, Any]) -> Message:
    if line["type"] == "attachment":
        typed = line["attachment"].get("commandMode") == "prompt"
        blocks = attachment_blocks(line["attachment"], line.get("rendered")) or []
        message = Message(line["uuid"], "user", blocks, compaction, meta=not typed)
        return replace(message, sent_as="system") if line.get("renderedRole") == "system" else message
    if line["type"] == "system":
        return Message(line["uuid"], "user", parse_blocks(line["content"]), compaction, meta=True)
    blocks = parse_blocks(line["message"].get("content"))
    summary = bool(line.get("isCompactSummary"))
    wrapped = bool(blocks) and all(isinstance(b, Text) and _NOT_TYPED.match(b.text) for b in blocks)
    meta = line["type"] == "user" and (summary or wrapped or bool(line.get("isMeta")))
    tokens = _prompt_tokens(line["message"].get("usage"))
    return Message(line["uuid"], line["type"], blocks, compaction or summary, meta, context_tokens=tokens)


def _prompt_tokens(usage: object) -> int:
    counts = [usage.get(name) for name in _PROMPT_TOKENS] if isinstance(usage, dict) else []
    return sum(count for count in counts if type(count) is int)
