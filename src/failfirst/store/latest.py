"""Stored runs, as a user names them."""

from pathlib import Path

from msgspec.structs import replace

from failfirst.errors import InputError
from failfirst.files import shown
from failfirst.store.database import FOLDER, Store
from failfirst.store.results import Run, TestResult


def open_store(root: Path) -> Store:
    """To read runs from. Where there is no store, none is made."""
    if not (root / FOLDER).is_dir():
        raise InputError(f"{shown(root)} holds no run yet; make one with `failfirst run`")
    return Store(root)


def find_run(store: Store, name: str) -> Run:
    """By its number, or `last`, or `previous` for the one before that."""
    if not (ids := store.run_ids()):
        raise InputError(f"{shown(store.folder)} holds no run yet; make one with `failfirst run`")
    names = {str(id): id for id in ids} | dict(zip(("last", "previous"), reversed(ids), strict=False))
    if not (run := store.run(names.get(name, 0))):
        known = f"runs {ids[0]} to {ids[-1]}" if len(ids) > 1 else f"only run {ids[0]}"
        raise InputError(f"there is no run {name!r}; {shown(store.folder)} holds {known}")
    # The project may have been moved since.
    return replace(run, tests=[replace(test, root=str(store.folder.parent)) for test in run.tests])


def latest_results(store: Store) -> list[TestResult]:
    """The last run's results, and the last of each other test that still exists."""
    latest = {test.path: test for test in find_run(store, "last").tests}
    root = store.folder.parent
    for run in map(store.run, reversed(store.run_ids()[:-1])):
        for test in run.tests if run else ():
            known = latest.get(test.path)
            if (root / test.path).exists() and (not known or _never_began(known)):
                latest[test.path] = replace(test, root=str(root))
    return [latest[path] for path in sorted(latest)]


def _never_began(test: TestResult) -> bool:
    return test.cause in ("stopped", "interrupted") and not any(test.arms.values())
