"""The rules file, split into rules that can be named and cut out. The file itself is only ever read."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from failfirst.errors import InputError
from failfirst.files import MIB, read_text, shown
from failfirst.suite.strict import suggestion

MAX_CHARACTERS = MIB
MAX_LINES = 50_000  # each may be a rule, and the parser keeps kilobytes for one
_FRONT_MATTER = re.compile(r"\A---\n[\w-]+:.*?\n---(?=\n|\Z)", re.DOTALL)
_MARKUP = re.compile(r"[*_`]")
_DECORATION = re.compile(r"^[\W\d]+|[^\w)+#]+$")  # as in `3. Git`, `🚀 Git` and `Git:`


@dataclass(frozen=True)
class Rule:
    """A heading with its section, a bullet with what is nested in it, or a paragraph."""

    path: Path
    kind: Literal["heading", "bullet", "paragraph"]
    start: int  # lines, counted from 0, the end excluded
    end: int
    title: str  # the heading, or the rule's own words without those of nested bullets
    text: str
    under: tuple[str, ...]  # the headings above it

    @property
    def line(self) -> int:
        return self.start + 1

    @property
    def place(self) -> str:
        return f"{shown(self.path)}:{self.line}"

    def contains(self, other: "Rule") -> bool:
        return self.path == other.path and self.start <= other.start and other.end <= self.end


@dataclass(frozen=True)
class RuleFile:
    path: Path
    text: str

    @classmethod
    def load(cls, path: Path) -> "RuleFile":
        if len(text := read_text(path)) > MAX_CHARACTERS:
            raise InputError(f"{shown(path)}: over the limit of 1 MiB for a rules file; check the path")
        if text.count("\n") > MAX_LINES:
            raise InputError(f"{shown(path)}: over the limit of {MAX_LINES:,} lines for a rules file")
        return cls(path, text)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def rules(self) -> list[Rule]:
        """In file order, each before those that it contains."""
        text = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), self.text)
        blocks = SyntaxTreeNode(
            MarkdownIt("commonmark").enable("table").disable("inline").parse(text)
        ).children
        headings = [block for block in blocks if block.type == "heading"]
        ends: dict[SyntaxTreeNode, int] = {}
        above: list[SyntaxTreeNode] = []
        for heading in headings:
            while above and above[-1].tag >= heading.tag:
                ends[above.pop()] = _span(heading)[0]
            above.append(heading)

        rules: list[Rule] = []
        above = []
        for block in blocks:
            if block.type != "heading":
                rules += self._within(block, tuple(map(_title, above)))
                continue
            above = [heading for heading in above if heading.tag < block.tag]
            span = _span(block)[0], ends.get(block, len(self.lines))
            rules.append(self._rule("heading", span, _title(block), tuple(map(_title, above))))
            above.append(block)
        return rules

    def without(self, removed: Sequence[Rule]) -> str:
        """The text less those rules, and less the blank lines that would be doubled."""
        cut = {line for rule in removed if rule.path == self.path for line in range(rule.start, rule.end)}
        kept: list[str] = []
        after_cut = False
        for number, line in enumerate(self.lines):
            doubled = after_cut and not line.strip() and not (kept and kept[-1].strip())
            after_cut = number in cut or doubled
            if not after_cut:
                kept.append(line)
        return "\n".join(kept)

    def _within(self, block: SyntaxTreeNode, under: tuple[str, ...]) -> Iterator[Rule]:
        if block.type.endswith("_list"):
            for item in block.children:
                lists = [child for child in item.children if child.type.endswith("_list")]
                own = " ".join(self._words(child) for child in item.children if child not in lists)
                yield self._rule("bullet", _span(item), own, under)
                for nested in lists:
                    if _span(nested)[0] > _span(item)[0]:  # `- - x` is one line, so one rule
                        yield from self._within(nested, under)
        elif block.type != "hr" and self._words(block).strip():
            yield self._rule("paragraph", _span(block), self._words(block), under)

    def _words(self, block: SyntaxTreeNode) -> str:
        return _title(block) if block.type == "paragraph" else " ".join(self.lines[slice(*_span(block))])

    def _rule(
        self,
        kind: Literal["heading", "bullet", "paragraph"],
        span: tuple[int, int],
        title: str,
        under: tuple[str, ...],
    ) -> Rule:
        start, end = span
        while end > start + 1 and not self.lines[end - 1].strip():
            end -= 1
        return Rule(
            self.path, kind, start, end, " ".join(title.split()), "\n".join(self.lines[start:end]), under
        )


def find_rule(files: Sequence[RuleFile], name: str) -> Rule:
    """The one rule that `name` picks: a heading (`Parent > Child` if need be), else by its words.

    Raises ValueError for none or several.
    """
    rules = [rule for file in files for rule in file.rules]
    headings = [rule for rule in rules if rule.kind == "heading"]
    wanted = _plain(name)
    heading = wanted.lstrip("# ")
    found = [rule for rule in headings if heading in _heading_names(rule, _plain)]
    found = found or [rule for rule in headings if heading and heading in _heading_names(rule, _bare)]
    if not found and wanted:
        words = re.compile(
            r"(?<![a-z])" * ("a" <= wanted[0] <= "z") + re.escape(wanted)
        )  # `Ports` is not in "reports"
        found = [rule for rule in rules if rule.kind != "heading" and words.search(_plain(rule.text))]
        found = [
            rule for rule, after in zip_longest(found, found[1:]) if not (after and rule.contains(after))
        ]
        found = [rule for rule in found if _plain(rule.title) == wanted] or found
    if len(found) == 1:
        return found[0]
    if found:
        places = ", ".join(rule.place for rule in found[:6])
        fix = "write `Parent > Heading`" if found[0].kind == "heading" else "quote more of the one you mean"
        raise ValueError(f"rule {name!r} matches {len(found)} places ({places}); {fix}")
    titles = [rule.title for rule in headings]
    fix = suggestion(name, titles) if titles else "quote a few words of one bullet or paragraph"
    raise ValueError(f"rule {name!r} is not in {', '.join(shown(file.path) for file in files)}; {fix}")


def _heading_names(rule: Rule, spelling: Callable[[str], str]) -> list[str]:
    path = [spelling(title) for title in (*rule.under, rule.title)]
    return [" > ".join(path[start:]) for start in range(len(path))]


def _plain(text: str) -> str:
    return " ".join(_MARKUP.sub("", unicodedata.normalize("NFC", text)).casefold().split())


def _bare(title: str) -> str:
    return _DECORATION.sub("", _plain(title[:200]))


def _title(block: SyntaxTreeNode) -> str:
    return block.children[0].content


def _span(block: SyntaxTreeNode) -> tuple[int, int]:
    return block.map or (0, 0)
