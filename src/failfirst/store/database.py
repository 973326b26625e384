"""The project's store: one SQLite file under .failfirst/. Each write is its own transaction."""

import hashlib
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from failfirst.errors import InputError, RunStopped
from failfirst.files import shown
from failfirst.store.results import Expansion, Run

FOLDER = ".failfirst"
VERSION = 1
_PATIENCE = 60  # seconds to wait for another run's write
_SCHEMA = (
    "CREATE TABLE samples (key TEXT, stream TEXT, number INTEGER, drawn REAL NOT NULL, body BLOB NOT NULL,"
    " PRIMARY KEY (key, stream, number))",
    "CREATE TABLE runs (id INTEGER PRIMARY KEY, body BLOB NOT NULL)",
    "CREATE TABLE searches (test TEXT PRIMARY KEY, body BLOB NOT NULL)",
    "CREATE TABLE documents (digest TEXT PRIMARY KEY, body BLOB NOT NULL)",
    "CREATE TABLE wordings (test TEXT, control TEXT, wording TEXT, PRIMARY KEY (test, control, wording))",
    f"PRAGMA user_version = {VERSION}",
)

T = TypeVar("T")


class Slot(NamedTuple):
    """The place of one sample. Draws of different streams are never mistaken for each other."""

    key: str
    stream: str
    number: int


class Sample(NamedTuple):
    drawn: float
    body: bytes  # JSON


class Store:
    def __init__(self, root: Path) -> None:
        self.folder = root / FOLDER
        self.path = self.folder / "store.db"
        with self._guard():
            self.folder.mkdir(exist_ok=True)
            if not (ignore := self.folder / ".gitignore").exists() or not ignore.stat().st_size:
                ignore.write_text("*\n")
            self._db = sqlite3.connect(self.path, timeout=_PATIENCE, isolation_level=None)
            self._prepare()

    def close(self) -> None:
        self._db.close()

    def sample(self, slot: Slot) -> Sample | None:
        rows = self._run("SELECT drawn, body FROM samples WHERE key = ? AND stream = ? AND number = ?", *slot)
        return Sample(*rows[0]) if rows else None

    def last_number(self, key: str, stream: str) -> int:
        query = "SELECT coalesce(max(number), -1) FROM samples WHERE key = ? AND stream = ?"
        return int(self._run(query, key, stream)[0][0])

    def add_sample(self, slot: Slot, sample: Sample, *, alone: bool = False) -> None:
        """With `alone`, it takes the place of all earlier draws of its request."""
        with self._transaction():
            if alone:
                self._run("DELETE FROM samples WHERE key = ? AND stream = ?", slot.key, slot.stream)
            self._run("INSERT OR REPLACE INTO samples VALUES (?, ?, ?, ?, ?)", *slot, *sample)

    def forget(self, key: str) -> None:
        self._run("DELETE FROM samples WHERE key = ?", key)

    def count_wording(self, test: str, control: str, wording: str, *, afresh: bool) -> int:
        """How many wordings the test has tried against that control's samples, this one included."""
        with self._transaction():
            if afresh:
                self._run("DELETE FROM wordings WHERE test = ? AND control = ?", test, control)
            self._run("INSERT OR IGNORE INTO wordings VALUES (?, ?, ?)", test, control, wording)
            return len(self._run("SELECT 1 FROM wordings WHERE test = ? AND control = ?", test, control))

    def add_document(self, value: object) -> str:
        """Keeps a history or a rules file once, however many runs use it, and gives its digest."""
        data = msgspec.json.encode(value)
        digest = hashlib.sha256(data).hexdigest()
        if not self._run("SELECT 1 FROM documents WHERE digest = ?", digest):
            self._run("INSERT OR IGNORE INTO documents VALUES (?, ?)", digest, zlib.compress(data, 1))
        return digest

    def document(self, digest: str, kind: type[T]) -> T | None:
        return self._load(kind, "SELECT body FROM documents WHERE digest = ?", digest)

    def add_run(self, run: Run) -> int:
        with self._transaction():
            self._run("INSERT INTO runs (body) VALUES (?)", _packed(run))
            return int(self._run("SELECT last_insert_rowid()")[0][0])

    def run_ids(self) -> list[int]:
        return [id for (id,) in self._run("SELECT id FROM runs ORDER BY id")]

    def run(self, id: int) -> Run | None:
        run = self._load(Run, "SELECT body FROM runs WHERE id = ?", id)
        return run and msgspec.structs.replace(run, id=id)

    def add_search(self, expansion: Expansion) -> None:
        self._run("INSERT OR REPLACE INTO searches VALUES (?, ?)", expansion.path, _packed(expansion))

    def search(self, test: str) -> Expansion | None:
        """The last `expand` of the test at that path."""
        return self._load(Expansion, "SELECT body FROM searches WHERE test = ?", test)

    def decode(self, data: bytes, kind: type[T]) -> T:
        with self._guard():
            return msgspec.json.decode(data, type=kind)

    def _prepare(self) -> None:
        # Of two runs that make the store at once, SQLite refuses one this switch without waiting.
        deadline = time.monotonic() + _PATIENCE
        while not self._switch_to_wal(deadline):
            time.sleep(0.01)
        self._run("PRAGMA synchronous = NORMAL")  # survives a kill; only a power cut loses the last writes
        if self._version() == 0:
            with self._transaction():
                for statement in _SCHEMA if self._version() == 0 else ():
                    self._run(statement)
        if self._version() > VERSION:
            raise InputError(f"{shown(self.path)} was written by a newer failfirst; upgrade this one")

    def _switch_to_wal(self, deadline: float) -> bool:
        try:
            self._db.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            return False
        return True

    def _version(self) -> int:
        return int(self._run("PRAGMA user_version")[0][0])

    def _load(self, kind: type[T], query: str, key: object) -> T | None:
        with self._guard():
            rows = self._run(query, key)
            return self.decode(zlib.decompress(rows[0][0]), kind) if rows else None

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._guard():
            return self._db.execute(statement, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._guard(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise RunStopped(f"{shown(self.path)}: {cause}; check the disk and the permissions") from None
        except (sqlite3.DatabaseError, zlib.error, msgspec.DecodeError) as error:
            raise RunStopped(f"{shown(self.path)} is damaged ({error}); move it away to start anew") from None


def _packed(value: object) -> bytes:
    return zlib.compress(msgspec.json.encode(value), 1)
