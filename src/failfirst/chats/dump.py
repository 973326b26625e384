"""From a chat to a fixture, and from a fixture back to everything before it."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from failfirst.agents.injected import opening_before
from failfirst.chats.catalog import open_chat, open_file
from failfirst.chats.cut import LOOK_BACK, cut, find, positions
from failfirst.chats.location import Source, anchored
from failfirst.chats.older import recorded_path
from failfirst.chats.packaging import package_thread, read_outside
from failfirst.conversation.first_version import first_version_message
from failfirst.conversation.fixture import encode_fixture
from failfirst.conversation.messages import Conversation, Message, Thinking
from failfirst.conversation.personal import without_personal_details
from failfirst.conversation.redaction import EDITION, Secrets
from failfirst.conversation.window import last as last_messages
from failfirst.conversation.window import opens_turn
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
    """Returns a window of a chat or of one of its threads. A path in `source` is relative to `root`."""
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
    """Returns the fixture of these positions. With `awaited`, a packaged thread ends before its answer."""
    conversation = _packaged(history, asked, reads, awaited) if package else cut(history, asked)
    if redact:
        before = asked.stop if package else asked.stop - len(conversation.messages)
        conversation = secrets_before(history, before, EDITION).redact(conversation)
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
    """Returns the last messages of a whole history, as a fixture that can find its chat again."""
    if "digest" in whole.source and whole.source.get("redacted") is not False and _edition(whole) < EDITION:
        # A new file must not hold the secrets that older rules missed.
        whole = replace(Secrets().redact(whole), source=whole.source | {"redaction": EDITION})
    window = last_messages(whole, length)
    if whole.version > 1:
        window = replace(window, opening=opening_before(whole, window))
    held = {message.id for message in (*window.opening, *window.messages, *filter(None, [window.opener]))}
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


def made_impersonal(fixture: Conversation) -> Conversation:
    """Returns the fixture without the names of home folders and e-mail addresses, and notes that it is so."""
    changed = without_personal_details(fixture, [str(Path.home())])
    return replace(changed, source=changed.source | {"impersonal": True})


def save_fixture(fixture: Conversation, path: Path, root: Path) -> None:
    origin = anchored(fixture.source.get("path") or fixture.source["url"], root)
    if Path(origin).resolve() == path.resolve():
        raise InputError(f"{shown(path)} is the source itself; write the fixture to another file")
    write_atomic(path, encode_fixture(fixture))


def open_thread(chat: History, name: str | None, span: Span) -> History:
    """Returns the thread with this id, name or unique start of an id. With no name, returns the chat."""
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


def has_brief(thread: History) -> bool:
    """Returns whether the thread can be packaged. A forked subagent starts from its parent's chat instead."""
    own = (thread.work or thread.messages)[thread.inherited :]
    return any(opens_turn(message) and not message.meta for message in own)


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


def secrets_before(history: History, before: int, edition: int = EDITION) -> Secrets:
    """Returns the secrets in the messages before a window, which may repeat them without their label."""
    secrets = Secrets(edition)
    for position in reversed(range(max(0, before - LOOK_BACK), before)):
        if secrets.characters > _LEARNED_CHARACTERS:
            break
        secrets.learn(history.messages[position])
    return secrets


def _digest(messages: Sequence[Message]) -> str:
    """Returns the hash of the messages as one JSON list, without holding that list in memory."""
    digest = hashlib.sha256(b"[")
    for position, message in enumerate(messages):
        digest.update(b"," if position else b"")
        digest.update(msgspec.json.encode((message.role, message.content)))
    digest.update(b"]")
    return digest.hexdigest()[:12]


def _few(warnings: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(warnings))
    more = len(distinct) - MAX_WARNINGS
    return [*distinct[:MAX_WARNINGS], f"and {more:,} more such warnings"] if more > 0 else distinct


def whole_history(fixture: Conversation, root: Path, configured: Source) -> Conversation:
    """Returns the fixture with every earlier message of its chat or thread put in front."""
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
            return _extended(fixture, _reopen(fixture, source, root))
        except InputError as error:
            failure = failure or error
    raise InputError(
        f"the history before the fixture cannot be read: {failure or 'it names no source'}. It needs "
        "the machine on which the chat took place. If the source has moved or needs a password, set "
        "`source:` in failfirst.yaml; else dump the fixture again"
    )


def _sources(record: dict[str, Any], root: Path, configured: Source) -> list[Source | Path]:
    """Returns the places where the chat may be now, likeliest first."""
    if record.get("kind") != "sql":
        path = recorded_path(record, root)
        return [path, configured] if path else [configured]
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


def _reopen(fixture: Conversation, source: Source | Path, root: Path) -> History:
    """Returns the fixture's chat up to its last message, as the fixture's version of failfirst read it."""
    record = fixture.source
    chat, thread = str(record["chat"]), str(record["thread"]) if "thread" in record else None
    span = Span(end=str(record["end"]) if "end" in record else None)
    if isinstance(source, Path):
        history = open_thread(open_file(source, chat, root, span), thread, span)
    else:
        history = open_thread(open_chat(chat, source, root, Span(last=1) if thread else span), thread, span)
    if fixture.version == 1:
        return dataclasses.replace(history, messages=list(map(first_version_message, history.messages)))
    return history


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
        opening=[],
        older=0,
        warnings=_few(history.warnings),
    )
    if not redact:
        return whole
    secrets = Secrets(_edition(fixture))
    originals = history.messages[start : max(dumped.stop, start + len(fixture.messages))]
    for message in originals:
        secrets.learn(message)
    whole = secrets.redact(whole, settled=len(fixture.messages))
    if not fixture.source.get("impersonal"):
        return whole
    # The originals go along, since they may be what shows that a name is that of a home folder.
    older = _impersonal([*whole.messages[:start], *originals], history)[:start]
    return replace(whole, messages=[*older, *whole.messages[start:]])


def _impersonal(messages: list[Message], history: History) -> list[Message]:
    return made_impersonal(Conversation(messages, folder=history.folder)).messages


def _dumped(fixture: Conversation, history: History, redact: bool) -> range:
    """Returns the positions of the messages that were dumped, or none if those have changed since."""
    low, high = (find(history.messages, str(fixture.source.get(key))) for key in ("start", "end"))
    if low is None or high is None:
        return range(0)
    window = cut(history, range(low, high + 1)) if low <= high else Conversation([])
    if redact:
        window = secrets_before(history, low, _edition(fixture)).redact(window)
    return range(low, high + 1) if _digest(window.messages) == fixture.source.get("digest") else range(0)


def _by_content(fixture: Conversation, history: History, redact: bool) -> int:
    """Returns the position in the chat at which the fixture's first few messages stand."""
    first, *following = fixture.messages[:_ANCHOR]
    # A summary among them may have been replaced by a newer one, which readers now leave out.
    leading = [first, *takewhile(lambda message: not message.compaction, following)]
    contents, anchor = _comparable(fixture, history, leading, redact)
    starts = [n for n in range(len(contents)) if contents[n : n + len(anchor)] == anchor]
    same_id = [n for n in starts if history.messages[n].id == first.id]
    if len(same_id or starts) != 1:
        raise InputError(f"chat {history.id} no longer holds the fixture's messages")
    return (same_id or starts)[0]


def _comparable(
    fixture: Conversation, history: History, own: list[Message], redact: bool
) -> tuple[list[bytes], list[bytes]]:
    """Returns the contents of the chat's messages and of `own`, which are equal unless they were edited."""
    stored = Conversation(list(history.messages))
    if redact:
        stored = Secrets(_edition(fixture)).redact(stored)
    messages = [*stored.messages, *own]
    if fixture.source.get("impersonal"):
        messages = _impersonal(messages, history)
    contents = [
        msgspec.json.encode((m.role, [block for block in m.content if not isinstance(block, Thinking)]))
        for m in messages
    ]
    return contents[: len(stored.messages)], contents[len(stored.messages) :]


def are_in_chat(messages: list[Message], fixture: Conversation, root: Path, configured: Source) -> bool:
    """Returns whether these messages of the fixture can be read from its chat again, just as they are."""
    for source in _sources(fixture.source, root, configured):
        with suppress(InputError):
            history = _reopen(fixture, source, root)
            contents, own = _comparable(
                fixture, history, messages, fixture.source.get("redacted") is not False
            )
            return set(own) <= set(contents)
    return False
