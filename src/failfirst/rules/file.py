"""The rules file, split into rules that can be named and cut out. The file itself is only ever read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from failfirst.errors import InputError
from failfirst.files import MIB, read_text, shown

MAX_CHARACTERS = MIB
MAX_LINES = 50_000  # each may be a rule, and the parser keeps kilobytes for one
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")
_FRONT_MATTER = re.compile(r"\A---\n[\w-]+:.*?\n---(?=\n|\Z)", re.DOTALL)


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
    stands_for: Path | None = None  # the project's file whose place it takes, as with --rules

    @property
    def home(self) -> Path:
        """Where the agent finds this file."""
        return self.stands_for or self.path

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

    def reworded(self, rule: Rule, words: str) -> str:
        """Returns the text with other words for that rule. Its bullet or its heading stays."""
        own, new = self.lines[rule.start : rule.end], words.strip().split("\n")
        if rule.kind == "heading":
            is_underlined = not own[0].lstrip().startswith("#")
            new = [*own[: 2 if is_underlined else 1], "", *new]
        elif bullet := _BULLET.match(own[0]):
            indent = " " * len(bullet[0])
            new = [bullet[0] + new[0], *(indent + line if line else "" for line in new[1:])]
        return "\n".join([*self.lines[: rule.start], *new, *self.lines[rule.end :]])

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


def _title(block: SyntaxTreeNode) -> str:
    return block.children[0].content


def _span(block: SyntaxTreeNode) -> tuple[int, int]:
    return block.map or (0, 0)
