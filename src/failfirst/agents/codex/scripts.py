"""The calls inside a script: Codex may give its tool `exec` JavaScript that calls `tools.NAME(...)`."""

import re
from collections.abc import Iterator
from typing import Any

from failfirst.conversation.messages import ToolUse

# Of one argument. They keep nested calls and doubled constants from taking quadratic time, or worse.
_MAX_DEPTH, _MAX_TOKENS, _MAX_CHARACTERS = 12, 500, 1_000_000
_TOKEN = re.compile(
    r"""//[^\n]*+ | /\*.*?(?:\*/|\Z)
    | (?P<token>
        "(?:[^"\\\n]++|\\.)*+"? | '(?:[^'\\\n]++|\\.)*+'? | `(?:[^`\\]++|\\.)*+`?
        | (?<=[(=,])[ ]?/(?![/*])(?:[^/\\\n]|\\.){1,200}+/  # a regular expression, which may hold a quote
        | -?\d++(?:[._]\d++)*+ | [\w$]++ | \S
    )""",
    re.DOTALL | re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:u\{([\da-fA-F]{1,5})\}|u([\da-fA-F]{4})|x([\da-fA-F]{2})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_WORDS = {"true": True, "false": False, "null": None}
_QUOTES = ('"', "'", "`")


def inner_calls(call: ToolUse) -> list[ToolUse]:
    """The calls that a script makes; none for any other call.

    The script is not run. An argument that it computes stands as its source, followed by the script's
    strings that no call holds, one to a line: a command in a list that a loop runs is still found.
    """
    code = call.input.get("input", call.input.get("code"))
    if call.name != "exec" or not isinstance(code, str):
        return []
    script = _Script(code)
    return [ToolUse(f"{call.id}.{n}", *found) for n, found in enumerate(script.calls(), 1)]


class _Script:
    def __init__(self, code: str) -> None:
        self.tokens = [match["token"] for match in _TOKEN.finditer(code) if match["token"]]
        self.ends: dict[int, int] = {}  # each opening bracket's closing one
        opened = []
        for position, token in enumerate(self.tokens):
            if token in ("(", "[", "{"):
                opened.append(position)
            elif token in (")", "]", "}") and opened:
                self.ends[opened.pop()] = position
        self.ends |= dict.fromkeys(opened, len(self.tokens))
        self.sites = list(self._sites())
        outside, done = [], 0
        for _, start in self.sites:
            outside += self.tokens[done:start]
            done = max(done, self.ends[start])
        self.loose = "".join(f"\n{_string(t)}" for t in outside + self.tokens[done:] if t.startswith(_QUOTES))
        self.constants: dict[str, Any] = {}

    def _sites(self) -> Iterator[tuple[str, int]]:
        """Each tool's name, with the position of its opening parenthesis."""
        for position in range(len(self.tokens)):
            match self.tokens[position : position + 5]:
                case ["tools", ".", name, "(", *_]:
                    yield name, position + 3
                case ["tools", "[", name, "]", "("]:
                    yield _string(name), position + 4

    def calls(self) -> Iterator[tuple[str, dict[str, Any]]]:
        sites = {start: name for name, start in self.sites}
        for position in range(len(self.tokens)):
            match self.tokens[position : position + 4]:
                case ["const", name, "=", first] if first.startswith((*_QUOTES, "{", "String")):
                    self.constants[name] = self._value(self._expression(position + 3), 0)
            if position in sites:
                argument = self._expression(position + 1)
                value = self._value(argument, 0) if argument else {}
                yield sites[position], value if isinstance(value, dict) else {"input": value}

    def _expression(self, start: int) -> range:
        stop = start
        while stop < len(self.tokens) and self.tokens[stop] not in (",", ";", ")", "]", "}", "const"):
            stop = self.ends.get(stop, stop) + 1
        return range(start, min(stop, len(self.tokens)))

    def _items(self, bracket: int) -> Iterator[range]:
        start = bracket + 1
        while start < self.ends[bracket]:
            if item := self._expression(start):
                yield item
            start = item.stop + 1

    def _value(self, span: range, depth: int) -> Any:
        first = self.tokens[span.start] if span else ""
        if self.ends.get(span.start, -1) >= span.stop - 1 and first in ("[", "{") and depth < _MAX_DEPTH:
            if first == "[":
                return [self._value(item, depth + 1) for item in self._items(span.start)]
            return {
                _string(self.tokens[item.start]): self._value(item[2:] or item, depth + 1)
                for item in self._items(span.start)
            }
        tokens = self.tokens[span.start : min(span.stop, span.start + _MAX_TOKENS)]
        if tokens[:3] == ["String", ".", "raw"] and len(tokens) == 4:
            return tokens[3][1:-1]
        if len(tokens) == 1 and first in (known := self.constants if first in self.constants else _WORDS):
            return known[first]
        if len(tokens) == 1 and re.fullmatch(r"-?\d[\d_]{0,30}(\.\d+)?", first):
            number = first.replace("_", "")
            return float(number) if "." in number else int(number)
        terms = [
            _string(token) if token.startswith(_QUOTES) else self.constants.get(token)
            for token in tokens[::2]
        ]
        if set(tokens[1::2]) <= {"+"} and all(isinstance(term, str) for term in terms):
            computed = any(token.startswith("`") and "${" in token for token in tokens)
            return "".join(map(str, terms))[:_MAX_CHARACTERS] + self.loose * computed
        return " ".join(map(_string, tokens)) + self.loose


def _string(token: str) -> str:
    """A string literal's value; any other token as it is."""
    if not token.startswith(_QUOTES):
        return token

    def unescape(match: re.Match[str]) -> str:
        digits = match[1] or match[2] or match[3]
        return chr(int(digits, 16)) if digits else _ESCAPED.get(match[4], match[4])

    text = _ESCAPE.sub(unescape, token[1:].removesuffix(token[0]))
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
