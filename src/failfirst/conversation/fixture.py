"""The fixture file: a Conversation as JSON."""

from pathlib import Path

import msgspec

from failfirst.conversation.messages import Conversation
from failfirst.conversation.plain import parse_conversation
from failfirst.conversation.tools import parse_tools
from failfirst.errors import InputError
from failfirst.files import read_json, shown

FORMAT = "failfirst.fixture/1"


def encode_fixture(conversation: Conversation) -> bytes:
    fields = msgspec.structs.asdict(conversation)
    del fields["warnings"]
    messages = fields.pop("messages")
    document = {"format": FORMAT, **fields, "messages": messages}
    return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def load_fixture(path: Path) -> Conversation:
    """A fixture, or a plain list of OpenAI or Anthropic messages."""
    raw = read_json(path)
    try:
        if not isinstance(raw, dict) or "format" not in raw:
            return parse_conversation(raw)
        if raw["format"] != FORMAT:
            raise ValueError(f"format {raw['format']!r} is not {FORMAT}; a newer failfirst may read it")
        tools = parse_tools(raw.pop("tools", None) or [])
        return msgspec.structs.replace(msgspec.convert(raw, Conversation), tools=tools)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{shown(path)}: {error}") from None
