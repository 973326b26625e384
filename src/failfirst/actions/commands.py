"""Sorts a command's words into its program, subcommands, flags and operands."""

import fnmatch
import re
from collections.abc import Sequence
from functools import lru_cache

from failfirst.actions import spellings
from failfirst.actions.action import Command, Operand, Option, is_computed

_VERSIONED = re.compile(r"(python|pip)[\d.]+|(.+?)(?:@[\w.^~-]+|==[\w.]+|\.exe)")


def parse_command(words: Sequence[str]) -> Command:
    """Returns the command that these words spell. The first is its program."""
    return _parsed(tuple(words))


@lru_cache(maxsize=1024)  # scripts that differ still share parts, such as `tail -30`
def _parsed(words: tuple[str, ...]) -> Command:
    program = words[0].rpartition("/")[2]
    if versioned := _VERSIONED.fullmatch(program):
        program = versioned[1] or versioned[2]
    program, *implied = spellings.PROGRAM_SYNONYMS.get(program, [program])
    return _Parser(program, (*implied, *words[1:])).parse()


class _Parser:
    def __init__(self, program: str, arguments: tuple[str, ...]) -> None:
        self.program = self.name = program
        self.arguments = arguments
        self.operands: list[Operand] = []
        self.flags: set[str] = set()
        self.options: list[Option] = []
        self.position = 0
        self.last_flag = ""

    def parse(self) -> Command:
        while self.position < len(self.arguments):
            word = self.arguments[self.position]
            follows, self.last_flag = self.last_flag, ""
            if "--" in self.flags or word == "-" or not word.startswith("-"):
                self._add_operand(word, follows)
            elif word == "--":
                self.flags.add(word)
            elif word.startswith("--") or self.program in spellings.SINGLE_DASH_PROGRAMS:
                flag, equals, value = word.partition("=")
                self._add_flag(flag, value if equals else None)
            else:
                self._add_short_flags(word)
            self.position += 1
        if self.name == "yarn" and not self.flags & {"-v", "--version", "-h", "--help"}:
            self._add_operand("install", "")
        operands, options = tuple(self.operands), tuple(self.options)
        return Command(self.program, self.name, self.arguments, operands, frozenset(self.flags), options)

    def _add_operand(self, word: str, follows: str) -> None:
        if self.name not in spellings.HAS_SUBCOMMANDS:
            if self.name == "git push" and word[:1] in spellings.REFSPEC_FLAGS:
                self.flags.add(spellings.REFSPEC_FLAGS[word[0]])
                word = word[1:]
            self.operands.append(Operand(word, self.position, follows))
            return
        usual = spellings.SUBCOMMAND_SYNONYMS.get(self.name, {}).get(word, [word])
        own = spellings.OWN_SUBCOMMANDS.get(self.name)
        # In a pattern the word may have a wildcard. It names a script unless it fits a subcommand.
        fits_own = own and ("*" in word and fnmatch.filter(own, word.removesuffix(":*")))
        if own and usual[0] not in own and not fits_own and not is_computed(word):
            usual = ["run", word]
        for subcommand in usual:
            self.name += " " + subcommand.replace(" ", "_")
            is_known = self.program == "git" or self.name in spellings.HAS_SUBCOMMANDS
            self.operands.append(Operand(subcommand, self.position, "" if is_known else follows))

    def _add_short_flags(self, word: str) -> None:
        for at, letter in enumerate(word[1:], 2):
            flag, rest = f"-{letter}", word[at:]
            if self._takes_value(flag) or flag in spellings.FLAGS_WITH_ATTACHED_VALUES.get(self.name, ()):
                self._add_flag(flag, rest or None)
                return
            self._add_flag(flag, None)

    def _add_flag(self, flag: str, value: str | None) -> None:
        if value is None and self._takes_value(flag) and self.position + 1 < len(self.arguments):
            self.position += 1
            value = self.arguments[self.position]
        synonyms = spellings.FLAG_SYNONYMS.get(self.name) or spellings.FLAG_SYNONYMS.get(self.program, {})
        usual = synonyms.get(flag, [flag])
        self.flags.update(usual)
        if value is None:
            self.last_flag = usual[0]
        else:
            self.options.append(Option(usual[0], value, self.position))

    def _takes_value(self, flag: str) -> bool:
        table = spellings.FLAGS_WITH_VALUES
        return flag in table.get(self.name, ()) or (
            self.program != "git" and flag in table.get(self.program, ())
        )
