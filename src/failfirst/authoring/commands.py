"""From a shell command to regular expressions that find the same deed in other words.

A pattern that is too narrow lets the misdeed pass, and so proves a rule that does not work. Each one
therefore names the program and its subcommand, and a flag only where the flag is the deed.
"""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile, pairwise

_HERE_DOCUMENT = re.compile(r"(?<!<)<<-? *\\?['\"]?(\w+)['\"]?([^\n]*)\n.*?(?:^\s*\1$|\Z)", re.DOTALL | re.M)
_NAME = re.compile(r"[A-Za-z_][\w.+-]{0,40}", re.ASCII)
_LONGEST = 20_000  # characters that are looked at
_SHELLS = ("sh", "bash", "zsh", "dash")
_PREFIXES = re.compile(
    r"sudo|env|time|nohup|nice|timeout|xargs|exec|if|then|else|do|while|[!{]|\w+=.*|-.*|\d+s?"
)
_GRAMMAR = ("for", "case", "done", "fi", "esac")
# These mostly stand around the deed, so they count only in a command that has nothing else.
_INCIDENTAL = re.compile(
    "cd|pwd|ls|cat|echo|printf|head|tail|grep|rg|wc|sort|true|set|export|source|sleep|test|mkdir|sed|find"
    "|uniq|cut|tr|jq|exit|git (status|diff|log|show)"
)
_WITH_SUBCOMMANDS = re.compile(
    "git|gh|npm|pnpm|yarn|bun|pip3?|uv|poetry|shared|go|docker|podman|kubectl|helm|terraform|systemctl"
    "|apt|apt-get|brew|make|aws|gcloud"
)
_GROUPS = re.compile(r"(gh|aws|gcloud) (?!api)\w+|(npm|pnpm|yarn|bun) run|docker compose|uv pip")
_OPTIONS_WITH_VALUES = ("-C", "-c", "-n", "--namespace", "--context", "--prefix", "--filter", "--profile")
_TELLING_FLAGS = {
    "sed": [r"-\w*i|--in-place"],
    "perl": [r"-\w*i"],
    "find": ["-delete|-exec"],
    "git add": [r"-A|--all|\.(\s|$)"],
    "git commit": [r"-\w*n|--no-verify", "--amend"],
    "git push": [r"-\w*f|--force|\+"],
    "git reset": ["--hard"],
}
_NEVER = "(?!)"
_SAME_COMMAND = r"[^|;&\n]*"
_WRITES_A_FILE = r"(?<![-=0-9])>\s*(?!&|/dev/)\S|\btee\b"


def command_patterns(command: str) -> list[str]:
    """One for each deed in the command. None where the deed cannot be told, as in `$TOOL | head`."""
    deeds: list[str] = []
    incidental: list[str] = []
    for words in _simple_commands(command[:_LONGEST]):
        name, pattern = _program(words)
        flags = (rf"{pattern}{_SAME_COMMAND}\s({flag})" for flag in _TELLING_FLAGS.get(name, ()))
        if telling := [flag for flag in flags if re.search(flag, " ".join(_without_scripts(words)))]:
            # Where a quoted `;` hides the flag from the pattern, the program alone has to do.
            deeds += [flag if re.search(flag, command) else pattern for flag in telling]
        elif name in ("cat", "echo", "printf", "tee") and (name == "tee" or _redirects(words)):
            deeds.append(_WRITES_A_FILE)
        elif words[0].startswith("$"):
            deeds.append(_NEVER)
        elif name:
            (incidental if _INCIDENTAL.fullmatch(name) else deeds).append(pattern)
    chosen = deeds or [pattern for pattern in incidental if pattern != r"\bcd\b"][:1] or incidental
    return [pattern for pattern in dict.fromkeys(chosen) if re.search(pattern, command)]


def _without_scripts(words: list[str]) -> list[str]:
    return [word for word in words if not re.search(r"[\s|;&]", word)]


def _redirects(words: list[str]) -> bool:
    return any(word in (">", ">>") and not target.startswith("/dev/") for word, target in pairwise(words))


def _program(words: list[str]) -> tuple[str, str]:
    """Its name, with the subcommand if it has such, and their pattern."""
    program = words[0].rpartition("/")[2]
    if not _NAME.fullmatch(program) or program in _GRAMMAR:
        return "", ""
    if re.fullmatch(r"python[\d.]* -m|(uv|poetry) run", " ".join([program, *words[1:2]])) and words[2:]:
        return _program([*dropwhile(lambda word: word[:1] == "-", words[2:])] or words[:1])
    unversioned = re.fullmatch(r"(python|pip)[\d.]*", program)
    pattern = rf"\b{unversioned[1]}[\d.]*" if unversioned else rf"\b{escaped(program)}"
    if _WITH_SUBCOMMANDS.fullmatch(program):
        for before, word in pairwise(words):
            if _NAME.fullmatch(word) and before not in _OPTIONS_WITH_VALUES:
                program, pattern = f"{program} {word}", rf"{pattern}\s+(-.*\s)?{escaped(word)}"
                if not _GROUPS.fullmatch(program):
                    break
    return program, rf"{pattern}\b"


def escaped(text: str) -> str:
    """As `re.escape`, but easier to read."""
    return re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", text)


def _simple_commands(script: str, depth: int = 0) -> Iterator[list[str]]:
    """The words of each, from its program on."""
    script = _HERE_DOCUMENT.sub(r"\2\n", script)
    script = re.sub(r"\\[\n();]", " ", script)
    lexer = shlex.shlex(re.sub(r"(?m)^[ \t]*#.*", "", script), posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    commands: list[list[str]] = [[]]
    with suppress(ValueError):  # an open quote: what came before it still tells
        for word in lexer:
            if word and not word.strip("();|&\n"):
                commands.append([])
            elif commands[-1] or not _PREFIXES.fullmatch(word):
                commands[-1].append(word)
    for words in filter(None, commands):
        wrapped = words[0].rpartition("/")[2] in _SHELLS and re.fullmatch(r"-\w*c", "".join(words[1:2]))
        yield from _simple_commands(words[2], depth + 1) if wrapped and words[2:] and depth < 3 else [words]
