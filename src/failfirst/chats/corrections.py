"""Recognises the ways in which agents' programs record that the user stopped them."""

import re

from failfirst.conversation.messages import Message, Text, ToolResult
from failfirst.conversation.window import opens_turn
from failfirst.sources.history import is_typed

_REJECTION = re.compile(
    r"(?i)\s*(?:error: )?(?:the user (?:doesn't want|rejected|denied|declined|cancell?ed)"
    r"|.{0,60}\b(?:rejected|denied|aborted|cancell?ed) by (?:the )?user)"
)
_INTERRUPTION = re.compile(r"\s*(?:\[Request interrupted[^\]]*\]|<turn_aborted>.*)", re.DOTALL)
_BEFORE_WORDS = re.compile(r"(?:the user said|with the following feedback): ?")
_NOT_TYPED = "The user wants to clarify these questions."  # Claude Code words this for the user


def is_rejection(result: ToolResult) -> bool:
    return bool(_REJECTION.match(result.text))


def rejection_words(result: ToolResult) -> str:
    """Returns what the user typed when they rejected the call, if anything."""
    words = "".join(_BEFORE_WORDS.split(result.text, maxsplit=1)[1:]).strip()
    return "" if words.startswith(_NOT_TYPED) else words


def is_interruption(message: Message) -> bool:
    return message.role == "user" and bool(_INTERRUPTION.match(typed_text(message)))


def prompt_words(message: Message) -> str:
    """Returns what the user typed, or "" if the message is no prompt."""
    if not opens_turn(message) or message.meta or message.compaction:
        return ""
    text = typed_text(message)
    return text[found.end() :].strip() if (found := _INTERRUPTION.match(text)) else text


def typed_text(message: Message) -> str:
    return "\n".join(b.text for b in message.content if isinstance(b, Text) and is_typed(b)).strip()
