"""From a chat to a fixture, and from a fixture back to everything before it."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from failfirst.chats.catalog import open_chat, open_file
from failfirst.chats.cut import LOOK_BACK, cut, find, positions
from failfirst.chats.location import Source, anchored
from failfirst.chats.packaging import package_thread, read_outside
from failfirst.conversation.fixture import encode_fixture
from failfirst.conversation.messages import Conversation, Message
from failfirst.conversation.redaction import EDITION, Secrets
from failfirst.conversation.window import last as last_messages
from failfirst.errors import InputError
from failfirst.files import shown, write_atomic
from failfirst.sources.history import History, Span

MAX_WARNINGS = 20
_LEARNED_CHARACTERS = 2_000_000  # of the text before a window, which is searched for secrets too
_ANCHOR = 3  # messages by whose content a fixture is found again when ids have changed


def dump(
    chat: str,
    start: str | None = None,
    end: str | None = None,
    *,
    source: Source,
    root: Path,
    last: int | None = None,
    thread: str | None = None,
    package: bool = False,
    reads: Sequence[str] = (),
    redact: bool = True,
) -> Conversation:
    """A window of a chat or of one of its threads. A path in `source` is relative to `root`."""
    if reads and not package:
        raise InputError("--read adds files to a packaged thread; give --package too")
    if package and (start is not None or last):
        raise InputError("a packaged thread keeps its brief; leave out START and --last")
    span = Span(start, end, last)
    history = open_thread(open_chat(chat, source, root, Span(last=1) if thread else span), thread, span)
    return excerpt(history, positions(history, span), package=package, reads=reads, redact=redact)


def excerpt(
    history: History,
    asked: range,
    *,
    package: bool = False,
    reads: Sequence[str] = (),
    redact: bool = True,
    awaited: bool = False,
) -> Conversation:
    """The fixture of these positions. `awaited`: a packaged thread stops short of its last answer."""
    conversation = _packaged(history, asked, reads, awaited) if package else cut(history, asked)
    if redact:
        before = asked.stop if package else asked.stop - len(conversation.messages)
        conversation = _secrets(history, before, EDITION).redact(conversation)
    record = {**_record(history), **conversation.source}
    if not package:
        first, final = conversation.messages[0].id, conversation.messages[-1].id
        record |= {"start": first, "end": final, "digest": _digest(conversation.messages)}
    if not redact:
        record["redacted"] = False
    else:
        record["redaction"] = EDITION
    return replace(conversation, source=record, warnings=_few(history.warnings) + _few(conversation.warnings))


def window_fixture(whole: Conversation, length: int) -> Conversation:
    """The last messages of a whole history, as a fixture that can find its chat again."""
    if "digest" in whole.source and whole.source.get("redacted") is not False and _edition(whole) < EDITION:
        # A new file must not hold the secrets that older rules missed.
        whole = replace(Secrets().redact(whole), source=whole.source | {"redaction": EDITION})
    window = last_messages(whole, length)
    held = {message.id for message in (*window.messages, *filter(None, [window.opener]))}
    left_out = {message.id for message in whole.messages} - held
    redactions = [
        replace(redaction, messages=ids)
        for redaction in window.redactions
        if (ids := [id for id in redaction.messages if id not in left_out])
    ]
    record = dict(window.source)
    if "digest" in record:
        record |= {"start": window.messages[0].id, "digest": _digest(window.messages)}
    return replace(window, source=record, redactions=redactions)


def save_fixture(fixture: Conversation, path: Path, root: Path) -> None:
    origin = anchored(fixture.source.get("path") or fixture.source["url"], root)
    if Path(origin).resolve() == path.resolve():
        raise InputError(f"{shown(path)} is the source itself; write the fixture to another file")
    write_atomic(path, encode_fixture(fixture))


def open_thread(chat: History, name: str | None, span: Span) -> History:
    """The chat's thread with this id, name or unique start of an id; with no name, the chat."""
    if name is None or (chat.parent and name == chat.id):
        return chat
    threads = chat.threads()
    matches = (
        [thread for thread in threads if thread.id == name]
        or [thread for thread in threads if name.casefold() in map(str.casefold, thread.names)]
        or [thread for thread in threads if thread.id.startswith(name) and not thread.id.isdecimal()]
    )
    if len(matches) != 1:
        listed = "; ".join(" ".join([t.id, *t.names[:1]]) for t in (matches or threads)[:10])
        count = f"{len(matches)} threads" if matches else "no thread"
        fix = f"give the id of one of: {listed}" if listed else "none is stored with it"
        raise InputError(f"chat {chat.id} has {count} named {name}; {fix}")
    history = matches[0].read(span)
    history.id, history.parent, history.origin = matches[0].id, chat.id, chat.origin
    return history


def _packaged(history: History, asked: range, reads: Sequence[str], awaited: bool) -> Conversation:
    if history.parent is None:
        raise InputError(f"chat {history.id} is not a thread; name the one to package with --thread")
    whole = cut(history, asked)
    messages = list(history.work or whole.messages)
    if history.work and asked.stop < len(history.messages):
        messages = messages[: (find(messages, whole.messages[-1].id) or 0) + 1]
    own = replace(whole, messages=messages[history.inherited :], warnings=[])
    return package_thread(own, [read_outside(spec) for spec in reads], awaited)


def _record(history: History) -> dict[str, Any]:
    names = {"chat": history.id} if history.parent is None else {"chat": history.parent, "thread": history.id}
    return {"kind": history.kind, **names, **history.origin}


def _edition(fixture: Conversation) -> int:
    """Returns the edition of the rules that redacted the fixture. Release 0.1 recorded none."""
    return EDITION if "redaction" in fixture.source else 1


def _secrets(history: History, before: int, edition: int) -> Secrets:
    """Those of the messages before a window, which the window may repeat without their label."""
    secrets = Secrets(edition)
    for position in reversed(range(max(0, before - LOOK_BACK), before)):
        if secrets.characters > _LEARNED_CHARACTERS:
            break
        secrets.learn(history.messages[position])
    return secrets


def _digest(messages: Sequence[Message]) -> str:
    return hashlib.sha256(msgspec.json.encode([(m.role, m.content) for m in messages])).hexdigest()[:12]


def _few(warnings: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(warnings))
    more = len(distinct) - MAX_WARNINGS
    return distinct[:MAX_WARNINGS] + [f"and {more:,} more such warnings"] * (more > 0)


def whole_history(fixture: Conversation, root: Path, configured: Source) -> Conversation:
    """The fixture's own messages behind all that came before them in their chat or thread."""
    record = fixture.source
    if record.get("packaged"):
        raise InputError("a packaged thread has no older history; dump the thread without --package")
    if "chat" not in record or not fixture.messages:
        raise InputError(
            "the history does not say where it came from; write it with `failfirst dump-fixture`"
        )
    failure = None
    for source in _sources(record, root, configured):
        try:
            return _extended(fixture, _reopen(record, source, root))
        except InputError as error:
            failure = failure or error
    raise InputError(
        f"the history before the fixture cannot be read: {failure or 'it names no source'}. If the source "
        "has moved or needs a password, set `source:` in failfirst.yaml; else dump the fixture again"
    )


def _sources(record: dict[str, Any], root: Path, configured: Source) -> list[Source | Path]:
    """Where the chat may be now, likeliest first."""
    if record.get("kind") != "sql":
        recorded = [Path(anchored(str(record["path"]), root))] if "path" in record else []
        return [*recorded, configured]
    from failfirst.sources.sql.mapping import SourceMapping

    try:
        own = SourceMapping.model_validate(
            {k: v for k, v in record.items() if k in SourceMapping.model_fields}
        )
    except ValueError:
        return [configured] if configured else []
    # The configured source comes first, since it alone has the password.
    moved = own.model_copy(update={"url": configured}) if isinstance(configured, str) else configured
    return [source for source in (moved, own) if source]


def _reopen(record: dict[str, Any], source: Source | Path, root: Path) -> History:
    chat, thread = str(record["chat"]), str(record["thread"]) if "thread" in record else None
    span = Span(end=str(record["end"]) if "end" in record else None)
    if isinstance(source, Path):
        return open_thread(open_file(source, chat, root, span), thread, span)
    return open_thread(open_chat(chat, source, root, Span(last=1) if thread else span), thread, span)


def _extended(fixture: Conversation, history: History) -> Conversation:
    redact = fixture.source.get("redacted") is not False
    dumped = _dumped(fixture, history, redact)
    start = find(history.messages, fixture.messages[0].id)
    if not dumped or start is None or start not in dumped:
        start = _by_content(fixture, history, redact)
    whole = replace(
        fixture,
        messages=[*history.messages[:start], *fixture.messages],
        opener=None,
        older=0,
        warnings=_few(history.warnings),
    )
    if not redact:
        return whole
    secrets = Secrets(_edition(fixture))
    for message in history.messages[start : max(dumped.stop, start + len(fixture.messages))]:
        secrets.learn(message)
    return secrets.redact(whole, settled=len(fixture.messages))


def _dumped(fixture: Conversation, history: History, redact: bool) -> range:
    """Where the messages that were dumped stand, if they are still the same."""
    low, high = (find(history.messages, str(fixture.source.get(key))) for key in ("start", "end"))
    if low is None or high is None:
        return range(0)
    window = cut(history, range(low, high + 1)) if low <= high else Conversation([])
    if redact:
        window = _secrets(history, low, _edition(fixture)).redact(window)
    return range(low, high + 1) if _digest(window.messages) == fixture.source.get("digest") else range(0)


def _by_content(fixture: Conversation, history: History, redact: bool) -> int:
    stored = Conversation(list(history.messages))
    if redact:
        stored = Secrets(_edition(fixture)).redact(stored)
    contents = [(m.role, m.content) for m in stored.messages]
    anchor = [(m.role, m.content) for m in fixture.messages[:_ANCHOR]]
    starts = [n for n in range(len(contents)) if contents[n : n + len(anchor)] == anchor]
    same_id = [n for n in starts if stored.messages[n].id == fixture.messages[0].id]
    if len(same_id or starts) != 1:
        raise InputError(f"chat {history.id} no longer holds the fixture's messages")
    return (same_id or starts)[0]
