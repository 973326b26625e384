"""The models, servers and rules files under which tests have run. `prune` keeps the samples of each."""

from pathlib import Path

from failfirst.store.database import Store, UsedOverrides
from failfirst.suite.loader import Overrides
from failfirst.suite.test import Test


def remember_setting(test: Test, store: Store) -> None:
    """Stores the flags that would give the test its present model and rules."""
    rules = []
    if test.rules != test.project_rules and not test.file.proposed:
        others = [file for file in test.rules.files if file not in test.project_rules.files]
        rules = [f"{file.stands_for}={file.path}" if file.stands_for else str(file.path) for file in others]
    runner = test.file.runner if test.file.environment and isinstance(test.file.runner, str) else None
    store.add_overrides(UsedOverrides(test.model.model, test.model.base_url or "", rules, runner))


def settings_used(store: Store) -> list[Overrides]:
    return [
        Overrides(each.model, each.base_url, list(map(Path, each.rules)), runner=each.runner)
        for each in store.overrides()
    ]
