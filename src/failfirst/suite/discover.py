"""Finds the tests that a command line means."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from failfirst.errors import InputError
from failfirst.files import shown
from failfirst.suite.loader import Overrides, TestLoader
from failfirst.suite.project import PROJECT_FILE, Project, find_project
from failfirst.suite.test import Test
from failfirst.suite.testfile import TestFile
from failfirst.suite.yamlfile import YamlFile

# Any one of these at the top level marks a test, so that a misspelt one is refused and not passed over.
_TEST_KEY = re.compile(
    rb"(?:^(?:\xef\xbb\xbf)?|^ ?[{ ]|\A *)"
    rb"""["']?(?:assertions?|scenario|history|history_file|task|rule)["']? *:"""
    rb"|\A(?:\xff\xfe|\xfe\xff)",
    re.MULTILINE,
)


def load_tests(
    paths: Sequence[Path] = (),
    overrides: Overrides | None = None,
    *,
    tags: Sequence[str] = (),
    keyword: str | None = None,
) -> list[Test]:
    """The tests in those files and folders, or the project's. `tags` and `keyword` narrow them."""
    paths = paths or find_project(Path.cwd()).test_paths
    loader = TestLoader(overrides or Overrides())
    projects: dict[Path, Project] = {}
    tests = []
    for path in find_tests(paths):
        project = find_project(path.parent)
        yaml = YamlFile(path, TestFile)
        if _is_selected(yaml, tags, keyword):
            tests.append(loader.load(yaml, projects.setdefault(project.root, project)))
    if not tests:
        fix = "loosen --tag or -k" if tags or keyword else "write one there, or run `failfirst new`"
        raise InputError(f"no tests found in {', '.join(map(shown, paths))}; {fix}")
    return tests


def load_test(path: Path, overrides: Overrides | None = None) -> Test:
    if path.is_dir():
        raise InputError(f"{shown(path)} is a folder; name one test file")
    return TestLoader(overrides or Overrides()).load(YamlFile(path, TestFile), find_project(path.parent))


def find_tests(paths: Sequence[Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(
                f"no tests found: {shown(path)} does not exist; check the path, or run `failfirst new`"
            )
        for test in _walk(path) if path.is_dir() else [path]:
            found.setdefault(test.resolve(), test)
    return list(found.values())


def looks_like_test(path: Path) -> bool:
    """Folders of tests also hold other YAML, such as an environment's own files."""
    if path.suffix not in (".yaml", ".yml") or path.name == PROJECT_FILE:
        return False
    try:
        with path.open("rb") as file:
            return bool(_TEST_KEY.search(file.read(2**21).replace(b"\r", b"\n")))
    except OSError:
        return True  # loading it says what is wrong


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
        yield from filter(looks_like_test, (Path(parent, name) for name in sorted(names) if name[0] != "."))


def _is_selected(yaml: YamlFile[TestFile], tags: Sequence[str], keyword: str | None) -> bool:
    test = yaml.value
    names = f"{test.scenario or test.name or ''} {yaml.path.stem}".casefold()
    return (not tags or not set(tags).isdisjoint(test.tags)) and (keyword or "").casefold() in names
