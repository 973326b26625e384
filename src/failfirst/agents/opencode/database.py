"""OpenCode's SQLite database. It holds credentials too, so only the tables of sessions are read."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from failfirst.agents.opencode import KIND
from failfirst.agents.opencode.reader import Record, session_history, thread_names
from failfirst.errors import InputError
from failfirst.files import parse_json, shown
from failfirst.sources.history import (
    History,
    Span,
    Summary,
    Thread,
    prompt_start,
    seconds,
    text_or_none,
    tolerant,
)
from failfirst.sources.sqlite import is_sqlite, snapshot

_SUMMARIES = """
SELECT id, parent_id, directory, title, time_updated,
  (SELECT json_extract(p.data, '$.text') FROM message m JOIN part p ON p.message_id = m.id
   WHERE m.id = (SELECT id FROM message WHERE session_id = s.id ORDER BY time_created, id LIMIT 1)
     AND CASE WHEN json_valid(p.data)
         THEN json_extract(p.data, '$.type') = 'text' AND json_extract(p.data, '$.synthetic') IS NOT 1 END
   ORDER BY p.id LIMIT 1),
  (SELECT CASE WHEN json_valid(data)
          THEN coalesce(json_extract(data, '$.modelID'), json_extract(data, '$.model.modelID')) END
   FROM message WHERE session_id = s.id ORDER BY time_created DESC, id DESC LIMIT 1)
FROM session s
"""


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(snapshot(path)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise InputError(f"{shown(path)}: cannot be read: {error}") from None


def _tables(connection: sqlite3.Connection) -> set[str]:
    return {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}


def is_opencode(path: Path) -> bool:
    if not is_sqlite(path):
        return False
    with _connect(path) as connection:
        return {"session", "message", "part"} <= _tables(connection)


def summaries(path: Path) -> list[Summary]:
    with _connect(path) as connection:
        rows = connection.execute(_SUMMARIES).fetchall()
    children = defaultdict(list)
    for id, parent, _, title, *_ in rows:
        children[parent].append((id, ", ".join(thread_names(str(title)))))
    return [
        Summary(
            id,
            KIND,
            str(path),
            seconds(time),
            prompt_start(str(prompt or title)),
            text_or_none(model),
            children[id],
            folder,
            parent,
        )
        for id, parent, folder, title, time, prompt, model in rows
    ]


def read(path: Path, chat: str, _: Span) -> History:
    with _connect(path) as connection:

        def rows(query: str) -> list[tuple[str, ...]]:
            return connection.execute(query, (chat,)).fetchall()

        sessions = rows("SELECT parent_id, directory, time_updated, revert FROM session WHERE id = ?")
        messages = rows("SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id")
        parts = rows("SELECT id, message_id, data FROM part WHERE session_id = ? ORDER BY id")
        children = rows("SELECT id, title FROM session WHERE parent_id = ? ORDER BY id")
        if not messages and "session_message" in _tables(connection):  # noqa: SIM102
            if rows("SELECT 1 FROM session_message WHERE session_id = ? LIMIT 1"):
                raise InputError(
                    f"{shown(path)}: session {chat} is only in the table session_message, which failfirst "
                    f"does not read; dump the file that `opencode export {chat}` writes"
                )
    if not sessions:
        raise InputError(f"{shown(path)}: no chat {chat}; `failfirst chats` lists them")
    warnings: list[str] = []
    records: dict[str, Record] = {}
    for id, data in messages:
        with tolerant(warnings, f"{shown(path)}: message {id}"):
            records[id] = {"info": {**parse_json(data), "id": id}, "parts": []}
    for id, message, data in parts:
        with tolerant(warnings, f"{shown(path)}: part {id}"):
            records[message]["parts"].append(parse_json(data))
    parent, folder, time, revert = sessions[0]
    session: Record = {"id": chat, "parentID": parent, "directory": folder, "time": {"updated": time}}
    with tolerant(warnings, f"{shown(path)}: the undo mark of {chat}"):
        session["revert"] = parse_json(revert or "null")
    history = session_history(session, list(records.values()), shown(path))
    history.warnings[:0] = warnings
    history.threads = lambda: [
        Thread(id, thread_names(title), partial(read, path, id)) for id, title in children
    ]
    return history
