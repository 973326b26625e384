"""`run --changed`: picks the tests whose own rule or files differ from a git revision."""

import os
import re
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from textwrap import dedent

from failfirst.agents import is_rule_file
from failfirst.errors import InputError
from failfirst.files import shown
from failfirst.rules.file import RuleFile
from failfirst.suite.project import PROJECT_FILE
from failfirst.suite.test import Test

_WORD = re.compile(r"[\w./-]+")
_ENVIRONMENT_KEYS = {"environment", "runner", "solution", "wrong", "assertions"}


@dataclass(frozen=True)
class ChangedTests:
    since: str
    tests: list[Test]
    sharing: int  # other tests that send a changed rules file


def changed_tests(tests: Sequence[Test], revision: str) -> ChangedTests:
    changes = {root: _Changes(root, revision) for root in {test.root for test in tests}}
    picked, sharing = [], 0
    for test in tests:
        own = changes[test.root]
        if own.has_rule_of(test) or own.has_file_of(test):
            picked.append(test)
        elif any(own.has(file.path) for file in test.rules.files):
            sharing += 1
    return ChangedTests(revision, picked, sharing)


class _Changes:
    """The files of a repository that differ from a commit, with the new and the untracked ones."""

    def __init__(self, root: Path, revision: str) -> None:
        self._top = root
        if not (top := self._git("rev-parse", "--show-toplevel")):
            raise InputError(f"--changed needs git, and {shown(root)} is in no repository that it can read")
        self._top = Path(top.rstrip("\n"))
        commit = self._git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").strip()
        if not commit and revision != "HEAD":
            raise InputError(f"--changed {revision}: git knows no such revision; check the name, or fetch it")
        # What a branch has gained since the work left it is no change of the work.
        self._commit = commit and (self._git("merge-base", commit, "HEAD").strip() or commit)
        tracked = ("diff", "--name-only", "--no-renames", "-z", self._commit, "--")
        names = self._git(*(tracked if commit else ("ls-files", "-z")), required=True)
        names += self._git("ls-files", "--others", "--exclude-standard", "-z", required=True)
        self._paths = {self._top / name for name in names.split("\0") if name}
        listed = self._git("ls-files", "-z", required=True)
        self._tracked = {self._top / name for name in listed.split("\0")}
        self._former: dict[Path, RuleFile] = {}

    def has(self, path: Path) -> bool:
        return path.parent.resolve() / path.name in self._paths or path.resolve() in self._paths

    def may_have(self, path: Path) -> bool:
        """Returns whether the file has changed, or is one that git cannot compare, such as an ignored one."""
        return self.has(path) or (os.path.isfile(path) and path.resolve() not in self._tracked)  # noqa: PTH113

    def has_rule_of(self, test: Test) -> bool:
        """Returns whether the words that the control lacks are new. A rule that only moved is not."""
        files = [file for file in test.rules.files if self.may_have(file.path)]
        former = [self._former_file(path) for path in (*(file.path for file in files), *self._deleted_rules)]
        if test.removes_all:
            return _lines(files) != _lines(former)
        known = {_words(rule.text) for file in former for rule in file.rules}
        rules = [] if test.file.proposed else test.removed
        return any(self.may_have(rule.path) and _words(rule.text) not in known for rule in rules)

    def has_file_of(self, test: Test) -> bool:
        file, seen = test.file, set[Path]()
        layers = (file, test.project.file.agents.get(file.agent or ""), test.project.file)
        prompt = next((layer.system for layer in layers if layer and layer.system), None)
        named = [path for name in (file.turns.history_file, prompt) if name for path in _places(test, name)]
        own = [test.path, test.root / PROJECT_FILE, test.tools_path, *named]
        if any(map(self.may_have, filter(None, own))):
            return True
        scripts = [name.rpartition(":")[0] for name in file.assertions.python]
        if file.environment:
            scripts += _WORD.findall(file.model_dump_json(include=_ENVIRONMENT_KEYS).replace("\\n", " "))
            if isinstance(folder := file.environment.files, str) and self._has_inside(test, folder):
                return True
        return any(self._has_script(path, seen) for name in scripts for path in _places(test, name))

    def _has_inside(self, test: Test, name: str) -> bool:
        folders = [place.resolve() for place in _places(test, name)]
        return any(
            not (is_rule_file(path.name) or path.name.endswith(".samples.json"))
            for path in self._paths
            if any(map(path.is_relative_to, folders))
        )

    def _has_script(self, path: Path, seen: set[Path]) -> bool:
        """Returns whether the file has changed, or one beside it that it names, such as a module."""
        if path in seen or len(path.name) > 255 or is_rule_file(path.name):
            return False
        seen.add(path)
        if self.has(path):
            return True
        if path.suffix not in (".py", ".sh", "") or not os.path.isfile(path):  # noqa: PTH113
            return False
        text = path.read_text(errors="replace")
        words = {*re.findall(r"\w+", text), *re.findall(r"[\w.-]+", text)}
        beside = [each for each in path.parent.iterdir() if each.name.removesuffix(".py") in words]
        modules = [module for each in beside if each.is_dir() for module in each.glob("*.py")]
        return any(self._has_script(each, seen) for each in (*beside, *modules))

    @cached_property
    def _deleted_rules(self) -> list[Path]:
        return [path for path in self._paths if is_rule_file(path.name) and not path.exists()]

    def _former_file(self, path: Path) -> RuleFile:
        if path not in self._former:
            real, text = path.resolve(), ""
            if self._commit and real.is_relative_to(self._top):
                text = self._git(
                    "cat-file", "blob", f"{self._commit}:{real.relative_to(self._top).as_posix()}"
                )
            self._former[path] = RuleFile(path, text.removeprefix("\ufeff").replace("\r\n", "\n"))
        return self._former[path]

    def _git(self, *arguments: str, required: bool = False) -> str:
        """Returns what git prints. If it fails, returns nothing, unless its answer is `required`."""
        try:
            done = subprocess.run(["git", *arguments], cwd=self._top, capture_output=True, check=False)
        except FileNotFoundError:
            raise InputError("--changed needs git, which is not installed") from None
        if done.returncode and required:
            raise InputError(f"--changed: git {arguments[0]} failed: {os.fsdecode(done.stderr)}")
        return "" if done.returncode else os.fsdecode(done.stdout)


def _places(test: Test, name: str) -> Iterator[Path]:
    """Yields the paths at which a test's file may be, or may have been."""
    return (folder / os.path.expanduser(name) for folder in (test.path.parent, test.root))  # noqa: PTH111


def _words(text: str) -> tuple[str, ...]:
    """Returns a rule's words without the number that its place in a list gives it."""
    return tuple(re.sub(r"\A\d+[.)]\s", "", dedent(text)).split())


def _lines(files: Sequence[RuleFile]) -> Counter[tuple[str, ...]]:
    return Counter(_words(line) for file in files for line in file.lines if line.strip())
