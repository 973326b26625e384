"""`ignore_rules`: the parts of the rules that only describe. They are sent, but not counted."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from failfirst.errors import InputError
from failfirst.rules.file import Rule, RuleFile
from failfirst.rules.names import RuleNames
from failfirst.suite.project import Project
from failfirst.suite.test import Test


def ignored_rules(project: Project, files: Sequence[RuleFile], tests: Sequence[Test] = ()) -> list[Rule]:
    """Returns what failfirst.yaml and those tests ignore. A name that picks no one rule is an InputError."""
    names = RuleNames(files)
    ignored = [_picked(names, name, place) for name, place in _project_names(project)]
    for test in tests:
        for name in test.file.ignore_rules:
            ignored.append(_picked(RuleNames(test.rules.files), name, test.yaml.place("ignore_rules")))
    return ignored


def still_ignored(project: Project, files: Sequence[RuleFile]) -> list[Rule]:
    """Returns what failfirst.yaml ignores in another text of the rules, which may lack some of it."""
    names = RuleNames(files)
    ignored = []
    for name, _ in _project_names(project):
        with suppress(ValueError):
            ignored.append(names.find(name))
    return ignored


def _project_names(project: Project) -> Iterator[tuple[str, str]]:
    """Yields each name in failfirst.yaml, with its place there."""
    if not project.yaml:
        return
    layers: Iterable[tuple[tuple[str, ...], Sequence[str]]] = [
        ((), project.file.ignore_rules),
        *((("agents", agent), settings.ignore_rules) for agent, settings in project.file.agents.items()),
    ]
    for keys, names in layers:
        yield from ((name, project.yaml.place(*keys, "ignore_rules")) for name in names)


def _picked(names: RuleNames, name: str, place: str) -> Rule:
    try:
        return names.find(name)
    except ValueError as error:
        raise InputError(f"{place}: in `ignore_rules`, {error}") from None
