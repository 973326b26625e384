"""Coverage: what a set of results shows about each rule. Pure."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from failfirst.files import from_root
from failfirst.models.tokens import estimate_tokens
from failfirst.rules.file import Rule, RuleFile
from failfirst.store.results import RuleRef, TestResult

# Of several tests of one rule, the first status in this order is the rule's.
Status = Literal[
    "failed",
    "proven",
    "error",
    "redundant",  # it and other rules cover for each other
    "inconclusive",
    "together",  # proven only as one of several rules that were removed at once
    "vacuous",
    "untested",
    "section",  # a heading that only groups rules, of which some are tested
]
_Place = tuple[str, int]  # a file and a line


@dataclass(frozen=True)
class RuleCoverage:
    source: Rule
    file: str  # from the project's root
    status: Status
    tests: list[str]
    counted: bool  # False for a heading that only groups rules

    @property
    def rule(self) -> str:
        return self.source.title

    @property
    def line(self) -> int:
        return self.source.line

    @property
    def last_line(self) -> int:
        return self.source.end

    @property
    def tokens(self) -> int:
        """An estimate: each model has its own tokenizer."""
        return estimate_tokens(self.source.text)


def rule_coverage(
    files: Sequence[RuleFile], tests: Sequence[TestResult], root: Path, redundant: Sequence[TestResult] = ()
) -> list[RuleCoverage]:
    """In file order. `redundant` are proofs of rules that cover for each other."""
    named = {(ref.file, ref.line) for test in (*tests, *redundant) for ref in test.rules or ()}
    listed = [
        (rule, name, counted)
        for file in files
        for name in [from_root(file.path, root)]
        for rule, counted in _listed(file, {line for place, line in named if place == name})
    ]
    counted_rules = [RuleRef(name, r.line, r.end, r.title) for r, name, counted in listed if counted]
    findings: dict[_Place, list[tuple[Status, str]]] = defaultdict(list)
    for test in tests:
        for ref, status in _findings(test, counted_rules):
            findings[ref.file, ref.line].append((status, test.name))
    for test in redundant:
        for ref in test.rules or ():
            findings[ref.file, ref.line].append(("redundant", test.name))

    def covered(rule: Rule, name: str, counted: bool) -> RuleCoverage:
        found = findings.get((name, rule.line), [])
        holds_tested = not counted and any(f == name and rule.line < line <= rule.end for f, line in findings)
        default: Status = "section" if holds_tested else "untested"
        status = min((status for status, _ in found), key=get_args(Status).index, default=default)
        return RuleCoverage(rule, name, status, list(dict.fromkeys(test for _, test in found)), counted)

    return [covered(*entry) for entry in listed]


def proven_share(rules: Sequence[RuleCoverage]) -> tuple[int, int]:
    counted = [rule for rule in rules if rule.counted]
    return sum(rule.status == "proven" for rule in counted), len(counted)


def _listed(file: RuleFile, named: set[int]) -> Iterator[tuple[Rule, bool]]:
    """Every heading, and what counts as one rule: a bullet, a paragraph, or a section.

    A section is one rule if a test names it, or if it holds nothing but prose of which no test names a part.
    The file's title is not such a section.
    """
    above: list[tuple[Rule, bool]] = []  # the rules around this one, and whether each stands for its parts
    for number, rule in enumerate(file.rules):
        above = [entry for entry in above if entry[0].contains(rule)]
        whole = True
        if rule.kind == "heading":
            parts = list(_parts(file.rules, number))
            is_title = len(parts) == len(file.rules) - 1 and len(parts) > 1
            is_prose = all(part.kind == "paragraph" and part.line not in named for part in parts)
            whole = not is_title and (is_prose or rule.line in named)
            yield rule, whole
        elif rule.line in named or not (above and above[-1][1]):
            yield rule, True
        above.append((rule, whole))


def _parts(rules: list[Rule], number: int) -> Iterator[Rule]:
    for later in range(number + 1, len(rules)):
        if not rules[number].contains(rules[later]):
            return
        yield rules[later]


def _findings(test: TestResult, counted: list[RuleRef]) -> Iterator[tuple[RuleRef, Status]]:
    if "with_rule" not in test.arms:
        return
    status: Status = "inconclusive" if test.verdict == "passed" else test.verdict
    removed = test.rules
    if removed is None:  # which of many rules such a test is about, only --ablate can tell
        removed = [ref for ref in counted if ref.file in test.rule_files]
        if len(removed) > 1:
            return
    for ref in removed:
        yield ref, "together" if status == "proven" and len(removed) > 1 else status
        for inner in counted if status == "proven" else ():
            if inner.file == ref.file and ref.line < inner.line <= ref.last_line:
                yield inner, "together"
