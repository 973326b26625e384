"""The fixture file: a Conversation as JSON."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from failfirst.conversation.first_version import as_first_version
from failfirst.conversation.messages import VERSION, Conversation
from failfirst.conversation.plain import parse_conversation
from failfirst.conversation.tools import parse_tools
from failfirst.errors import InputError
from failfirst.files import read_json, shown

FORMAT = f"failfirst.fixture/{VERSION}"
_FORMATS = {"failfirst.fixture/1": 1, "failfirst.fixture/2": 2}
_ADDED_IN_VERSION_2 = ("agent", "folder", "settings", "opening")


def encode_fixture(conversation: Conversation) -> bytes:
    """Returns the file's content, in the format of the conversation's own version."""
    fields = msgspec.structs.asdict(conversation)
    del fields["warnings"], fields["version"]
    added = {name: fields.pop(name) for name in _ADDED_IN_VERSION_2}
    document: dict[str, Any] = {"format": f"failfirst.fixture/{conversation.version}"}
    if conversation.version > 1:
        document |= added
    messages = fields.pop("messages")
    document |= {**fields, "messages": messages}
    return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def load_fixture(path: Path) -> Conversation:
    """Reads a fixture, or a plain list of OpenAI or Anthropic messages, which counts as version 1."""
    raw = read_json(path)
    try:
        if not isinstance(raw, dict) or "format" not in raw:
            return as_first_version(parse_conversation(raw))
        if (version := _FORMATS.get(str(raw["format"]))) is None:
            raise ValueError(f"format {raw['format']!r} is not {FORMAT}; a newer failfirst may read it")
        tools = parse_tools(raw.pop("tools", None) or [])
        fixture = replace(msgspec.convert(raw, Conversation), tools=tools, version=version)
        return as_first_version(fixture) if version == 1 else fixture
    except (ValueError, RecursionError) as error:
        raise InputError(f"{shown(path)}: {error}") from None
