"""Leaves out of a fixture what no replay sends."""

from msgspec.structs import replace

from failfirst.conversation.messages import Conversation
from failfirst.conversation.reasoning import with_sendable_reasoning


def without_unsent(fixture: Conversation) -> Conversation:
    """Returns the fixture without reasoning that cannot be sent, and without tools that others replace.

    Every message stays, even if it ends up empty, so that ids and counts hold.
    """
    return replace(
        fixture,
        messages=with_sendable_reasoning(fixture.messages, fixture.model),
        inferred_tools=[] if fixture.tools else fixture.inferred_tools,
    )
