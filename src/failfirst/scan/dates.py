"""Asks git when a rule was added and when it was last reworded."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from failfirst.agents import DEFAULT_RULE_FILES
from failfirst.files import from_root
from failfirst.rules.file import RuleFile
from failfirst.rules.rule import Rule
from failfirst.store.scans import RuleDates, Scan
from failfirst.suite.checks import fingerprint

_MOST_VERSIONS = 300
_SECONDS = 30
_FORMER_FILES = sorted(DEFAULT_RULE_FILES, reverse=True)  # from which a rule may have moved, even if gone
_ALIKE = 0.5  # the share of words that a line has in common with its former wording
_WORD = re.compile(r"\w+")


class _Version(NamedTuple):
    time: float
    text: str


class RuleHistory:
    """The dates of a project's rules. Those of the previous scan hold for as long as nothing is committed."""

    def __init__(self, root: Path, rule_files: Sequence[Path], previous: Scan) -> None:
        self.revision = _git(root, "rev-parse", "HEAD").decode().strip()
        self._root, self._files = root, cache(_FileHistory)
        self._paths = list(dict.fromkeys([*rule_files, *(root / name for name in _FORMER_FILES)]))
        results = previous.checks if self.revision and self.revision == previous.revision else []
        self._known = {(each.rule.file, each.rule.fingerprint): each.dates for each in results if each.rule}

    def dates(self, rule: Rule) -> RuleDates:
        known = self._known.get((from_root(rule.path, self._root), fingerprint(rule.text)))
        if known:
            return known
        own = rule.path.resolve()
        dates = self._files(own).dates(rule)
        for path in self._paths if dates.added else ():
            if path != own and (former := self._files(path).before_moving(rule, dates.added or 0)):
                return RuleDates(former.added, dates.reworded or former.reworded)
        return dates


class _FileHistory:
    """The committed versions of one rules file. There are none where git does not know it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def dates(self, rule: Rule, skipped: int = 0) -> RuleDates:
        """Returns the rule's dates in this file, without so many of the newest versions."""
        if not (versions := self._versions[skipped:]):
            return RuleDates()
        with_rule = list(_with_rule(rule, versions))
        if not with_rule:  # it is not committed yet, so it is younger than the file's last commit
            return RuleDates(added=versions[0].time)
        text = _squeezed(rule.text)
        same = next((n for n, old in enumerate(with_rule) if text not in _squeezed(old.text)), None)
        reworded = with_rule[same - 1].time if same else None
        is_older = len(with_rule) == len(versions) and not self._is_complete
        return RuleDates(None if is_older else with_rule[-1].time, reworded)

    def before_moving(self, rule: Rule, time: float) -> RuleDates | None:
        """Returns the rule's dates here, if this file had it until that time and has it no longer."""
        text = _squeezed(rule.text)
        last = next((n for n, version in enumerate(self._versions) if version.time < time), 0)
        if (
            last
            and text in _squeezed(self._versions[last].text)
            and text not in _squeezed(self._versions[0].text)
        ):
            return self.dates(rule, last)
        return None

    @cached_property
    def _versions(self) -> list[_Version]:
        """The newest first."""
        log = _git(
            self._path.parent,
            *("log", "--follow", "--no-show-signature", f"-n{_MOST_VERSIONS}", "--format=%at", "--raw"),
            *("--no-abbrev", "--", self._path.name),
        )
        commits = re.findall(rb"(?m)^(\d+)\n+:\d+ \d+ \w+ (\w+) ", log)
        names = b"".join(blob + b"\n" for _, blob in commits)
        blobs = _git(self._path.parent, "cat-file", "--batch", given=names) if commits else b""
        versions, position = [], 0
        for time, _ in commits if blobs else ():
            header = blobs[position : blobs.index(b"\n", position)]
            position += len(header) + 1
            text = ""  # where the commit deleted the file
            if not header.endswith(b"missing"):
                size = int(header.split()[-1])
                text = blobs[position : position + size].decode(errors="replace")
                position += size + 1
            versions.append(_Version(float(time), text))
        return versions

    @cached_property
    def _is_complete(self) -> bool:
        is_shallow = _git(self._path.parent, "rev-parse", "--is-shallow-repository").strip() == b"true"
        return not is_shallow and len(self._versions) < _MOST_VERSIONS


def _with_rule(rule: Rule, versions: Sequence[_Version]) -> Iterator[_Version]:
    """Yields the newest versions for as long as they have the rule's text, its first line, or one like it."""
    lines = rule.text.strip().split("\n")
    line, body = lines[0].strip(), _squeezed("\n".join(lines[rule.head :]))
    newer = RuleFile.load(rule.path).text
    for version in versions:
        if line not in version.text and not (body and body in _squeezed(version.text)):
            # A line that the newer version still has is another rule, however alike the two read.
            gone = sorted(set(version.text.splitlines()) - set(newer.splitlines()))
            words = _words(line)
            line = max(gone or [""], key=lambda each: _likeness(words, each)).strip()
            if _likeness(words, line) < _ALIKE:
                return
        newer = version.text
        yield version


def _git(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    try:
        command = ["git", "--literal-pathspecs", "-C", str(folder), *arguments]
        return subprocess.run(command, input=given, capture_output=True, timeout=_SECONDS, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return b""


def _squeezed(text: str) -> str:
    return " ".join(text.split())


def _words(line: str) -> set[str]:
    return set(_WORD.findall(line.casefold()))


def _likeness(words: set[str], line: str) -> float:
    others = _words(line)
    return len(words & others) / max(1, len(words | others))
