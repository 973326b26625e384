"""The chats of a source, newest first, and the one that a name stands for."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from failfirst.agents.opencode import database as opencode_db
from failfirst.chats.formats import read_chats, read_transcript, usual_stores, working_folder
from failfirst.chats.location import Source, locate, portable
from failfirst.errors import InputError
from failfirst.files import MIB, read_bytes, shown, write_atomic
from failfirst.sources.history import MALFORMED, History, Span, Summary, first_prompt
from failfirst.sources.sqlite import is_sqlite

_PROMPT_MESSAGES = 200  # among which the first prompt is looked for
_SUFFIXES = (".jsonl", ".json", ".traj", ".jsonl.zst")
_NOT_SEARCHED = (".git", ".venv", "node_modules", "tool-results")
_CONTINUED = ("codex", "gemini-cli")  # these go on with a chat in a new file
_CACHE_VERSION = 2
_Cache = dict[str, tuple[int, int, list[Summary]]]  # by path: time of change, size, and its chats


def list_chats(source: Source, root: Path) -> Iterator[Summary]:
    """With no source, the chats that agents had in `root` or below it."""
    if source is None:
        folder = root.resolve()
        found = _summaries(list(usual_stores(folder)), f"usual {folder}", folder)
        near = {place for place in {chat.folder for chat in found} if _within(place, folder)}
        chats = [chat for chat in found if chat.folder in near]
        if not chats:
            raise InputError(
                f"no agent's history was found for {folder}; give a transcript's path, --source, "
                "or `source:` in failfirst.yaml (a database, a file or a folder)"
            )
    elif isinstance(place := locate(source, root), Path):
        chats = _summaries([place], key=str(place))
    else:
        from failfirst.sources.sql import reader as sql

        return (sql.summary(place, chat) for chat in sql.chat_ids(place))
    chats.sort(key=lambda chat: (chat.time or 0, chat.path), reverse=True)
    listed = {(chat.id, thread) for chat in chats for thread, _ in chat.threads}
    distinct: dict[tuple[str, str], Summary] = {}
    for chat in chats:
        if (chat.parent, chat.id) not in listed:
            distinct.setdefault((chat.id, chat.kind if chat.kind in _CONTINUED else chat.path), chat)
    return iter(distinct.values())


def open_chat(chat: str, source: Source, root: Path, span: Span) -> History:
    """`chat` is a transcript's path, an id, the unique start of one, or `last`."""
    if os.path.isfile(chat):  # noqa: PTH113
        if is_sqlite(Path(chat)):
            raise InputError(f"{chat} is a database; name a chat in it, with --source {chat}")
        return open_file(Path(chat), "", root, span)
    if chat.endswith(_SUFFIXES) or chat.startswith(("/", "./", "../", "~")):
        raise InputError(f"{chat}: not a transcript file; check the path, or give a folder as --source")
    if source is not None and not isinstance(place := locate(source, root), Path):
        from failfirst.sources.sql import reader as sql
        from failfirst.sources.sql.database import public_url

        history = sql.read(place, chat, span)
        url = public_url(place.url) if "://" in place.url else portable(Path(place.url), root)
        history.origin = {**place.model_dump(exclude_defaults=True), "url": url}
        return history
    found = resolve(chat, list(list_chats(source, root)))
    return open_file(Path(found.path), found.id, root, span)


def open_file(path: Path, chat: str, root: Path, span: Span) -> History:
    history = read_transcript(path, span, chat)
    history.origin = {"path": portable(path, root)}
    return history


def resolve(name: str, chats: list[Summary]) -> Summary:
    if name == "last" and chats:
        return next((chat for chat in chats if not chat.parent), chats[0])
    matches = (
        [chat for chat in chats if chat.id == name]
        or [chat for chat in chats if os.path.basename(chat.path).partition(".")[0] == name]  # noqa: PTH119
        or [chat for chat in chats if chat.id.startswith(name)]
    )
    if len(matches) == 1:
        return matches[0]
    if matches:
        same = len({chat.id for chat in matches}) < len(matches)
        names = ", ".join(shown(Path(chat.path)) if same else chat.id for chat in matches[:5])
        raise InputError(f"{name} names {len(matches)} chats ({names}); give one of them in full")
    for chat in chats:
        if any(thread.startswith(name) for thread, _ in chat.threads):
            raise InputError(f"{name} is a thread; name it as: {chat.id} --thread {name}")
    raise InputError(f"no chat {name}; `failfirst chats` lists them, and --source names another store")


def _summaries(places: list[Path], key: str, folder: Path | None = None) -> list[Summary]:
    """Only a file that has changed since the last listing is read. Those of another `folder` are skipped."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "failfirst"
    cache_path = home / f"chats-{_CACHE_VERSION}-{hashlib.sha256(os.fsencode(key)).hexdigest()[:16]}.json"
    old: _Cache = {}
    with suppress(InputError, ValueError):
        old = msgspec.json.decode(read_bytes(cache_path, 512 * MIB), type=_Cache)
    new: _Cache = {}
    chats = []
    for name in (name for place in places for name in _files(place)):
        alone = name == key
        if (alone or not name.endswith(_SUFFIXES)) and opencode_db.is_opencode(Path(name)):
            chats += opencode_db.summaries(Path(name))
            continue
        with suppress(OSError):
            status = os.stat(name)  # noqa: PTH116
            stamp = (status.st_mtime_ns, status.st_size)
            known = old.get(name, ())[:2] == stamp
            new[name] = old[name] if known else (*stamp, _chats_in(Path(name), folder, alone))
    if new != old:
        with suppress(InputError, OSError, ValueError):  # the cache only saves time
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomic(cache_path, msgspec.json.encode(new))
    return chats + [summary for _, _, summaries in new.values() for summary in summaries]


def _files(place: Path) -> Iterator[str]:
    if place.is_file():
        yield str(place)
    for folder, folders, names in os.walk(place):
        folders[:] = [name for name in folders if name not in _NOT_SEARCHED]
        for name in names:
            if name.endswith(_SUFFIXES) or (name.startswith("opencode") and name.endswith(".db")):
                yield f"{folder}/{name}"


def _within(inner: str | None, folder: Path | None) -> bool:
    return not inner or not folder or f"{inner}/".startswith(f"{folder}/".replace("//", "/"))


def _chats_in(path: Path, folder: Path | None, alone: bool) -> list[Summary]:
    """None for a file that is no chat, unless the user named it."""
    try:
        if not path.is_file() or (folder and not _within(working_folder(path), folder)):
            return []
        return [_summary(path, h) for h in read_chats(path) if h.messages and "acompact" not in h.id]
    except (InputError, *MALFORMED):
        if alone:
            raise
        return []


def _summary(path: Path, history: History) -> Summary:
    threads = [(thread.id, ", ".join(thread.names)) for thread in history.threads()]
    own = range(history.inherited, len(history.messages))[:_PROMPT_MESSAGES]
    prompt = first_prompt(history.messages[position] for position in own)
    return Summary(
        history.id,
        history.kind,
        str(path),
        history.time or path.stat().st_mtime,
        prompt,
        history.model,
        threads,
        history.folder,
        history.parent,
    )
