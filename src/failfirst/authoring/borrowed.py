"""The tool that an agent should have called is often one that it never called in that chat."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from failfirst.authoring.init import RECENT_CHATS
from failfirst.chats.catalog import list_chats
from failfirst.chats.dump import dump
from failfirst.chats.location import Source
from failfirst.conversation.messages import Conversation
from failfirst.errors import InputError


def with_borrowed_tools(
    fixture: Conversation, names: Sequence[str], source: Source, root: Path
) -> Conversation:
    """Adds the schemas that are lacking, from the same agent's newest chats. None is made up."""
    lacking = set(names) - {tool.name for tool in fixture.inferred_tools}
    if fixture.tools or not lacking or "thread" in fixture.source:  # a subagent has tools of its own
        return fixture
    for chat in _newest(fixture.source["kind"], source, root):
        for tool in chat.tools or chat.inferred_tools:
            if tool.name in lacking:
                lacking.remove(tool.name)
                note = f"this chat never calls `{tool.name}`; its schema is from chat {chat.source['chat']}"
                fixture = replace(
                    fixture,
                    inferred_tools=[*fixture.inferred_tools, tool],
                    warnings=[*fixture.warnings, note],
                )
        if not lacking:
            break
    return fixture


def _newest(kind: str, source: Source, root: Path) -> Iterator[Conversation]:
    with suppress(InputError):
        for chat in islice((chat for chat in list_chats(source, root) if chat.kind == kind), RECENT_CHATS):
            with suppress(InputError):
                yield dump(chat.id, source=source, root=root, last=1)
