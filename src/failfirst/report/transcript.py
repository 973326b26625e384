"""How chats and their messages are printed."""

from collections.abc import Iterator
from pathlib import Path

from failfirst.conversation.messages import Conversation
from failfirst.files import shown
from failfirst.report.text import counted, one_line


def dump_notes(fixture: Conversation, output: Path | None) -> Iterator[str]:
    """What `dump-fixture` says beside the fixture."""
    yield from warning_lines(fixture)
    if "thread" in fixture.source and not fixture.source.get("packaged"):
        yield "warning: given a raw thread, a model tends to investigate anew; --package frames it for a test"
    for redaction in fixture.redactions:
        places = ", ".join(redaction.messages[:3]) + ", ..." * (len(redaction.messages) > 3)
        yield one_line(f"redacted: {redaction.kind} as {redaction.placeholder} in {places}")
    messages = fixture.messages
    calls = sum(len(message.calls) for message in messages)
    yield one_line(
        f"{counted(len(messages), 'message')} ({messages[0].id} to {messages[-1].id}), "
        f"{counted(calls, 'tool call')}{f', written to {shown(output)}' if output else ''}"
    )


def warning_lines(conversation: Conversation) -> Iterator[str]:
    return (f"warning: {one_line(warning)}" for warning in conversation.warnings)
