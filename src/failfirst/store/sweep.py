"""Removes from a store what `prune` has found to be of no use."""

from collections.abc import Collection, Iterator

import msgspec

from failfirst.store.database import Store
from failfirst.store.packing import PackedResult, documents_of
from failfirst.store.results import TestResult


def samples_by_key(store: Store, streams: Collection[str], before: float) -> Iterator[tuple[str, object]]:
    """Yields the key and the content of each sample of those streams that was drawn before that time."""
    for stream in streams:
        for key, body in store.db.run(
            "SELECT key, body FROM samples WHERE stream = ? AND drawn < ?", stream, before
        ):
            yield key, msgspec.json.decode(body)


def remove_samples(store: Store, keys: Collection[str], streams: Collection[str]) -> int:
    """Returns how many samples it removed."""
    query = "DELETE FROM samples WHERE key = ? AND stream = ? RETURNING 1"
    with store.db.transaction():
        return sum(len(store.db.run(query, key, stream)) for key in keys for stream in streams)


def has_key_starting(store: Store, start: str) -> bool:
    return bool(store.db.run("SELECT 1 FROM samples WHERE key >= ? AND key < ? LIMIT 1", start, f"{start}g"))


def remove_old_runs(store: Store, keep: int) -> tuple[int, int]:
    """Removes all but the last runs, and what only they or deleted tests needed.

    Returns the numbers of runs and of documents that it removed.
    """
    with store.db.transaction():
        old = store.run_ids()[:-keep]
        for id in old:
            store.db.run("DELETE FROM runs WHERE id = ?", id)
        for table in ("latest", "searches", "ablations", "wordings"):
            for (test,) in store.db.run(f"SELECT DISTINCT test FROM {table}"):
                if not (store.folder.parent / test).exists():
                    store.db.run(f"DELETE FROM {table} WHERE test = ?", test)
        needed = {digest for result in _kept_results(store) for digest in documents_of(result, store)}
        unneeded = {digest for (digest,) in store.db.run("SELECT digest FROM documents")} - needed
        for digest in unneeded:
            store.db.run("DELETE FROM documents WHERE digest = ?", digest)
    return len(old), len(unneeded)


def size(store: Store) -> int:
    """Returns the bytes of the store's file."""
    return int(store.db.run("PRAGMA page_count")[0][0] * store.db.run("PRAGMA page_size")[0][0])


def shrink(store: Store) -> None:
    store.db.run("VACUUM")
    store.db.run("PRAGMA wal_checkpoint(TRUNCATE)")


def _kept_results(store: Store) -> Iterator[PackedResult | TestResult]:
    for run in filter(None, map(store.stored_run, store.run_ids())):
        yield from run.tests
    yield from filter(None, map(store.packed_latest_result, store.tested_paths()))
