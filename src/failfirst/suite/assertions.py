"""What a test asserts, as data."""

import re
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from failfirst.suite.environment import EndState
from failfirst.suite.strict import Many, Pattern, Strict, Words, key_error


class TextMatch(Strict):
    contains: Words | None = None
    matches: Pattern | None = Field(
        None, description="A regular expression, searched for anywhere in the value."
    )

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.contains is None and self.matches is None:
            raise ValueError("give `contains` or `matches` some text")
        return self


def _kind(value: Any) -> str:
    # A misspelt `matches` must be refused: as a literal object it would never match, in silence.
    keys = value if isinstance(value, dict) else ()
    meant = any(get_close_matches(key, TextMatch.model_fields, cutoff=0.8) for key in keys)
    return "<match>" if meant else "<value>"


Argument = Annotated[
    Annotated[TextMatch, Tag("<match>")] | Annotated[Any, Tag("<value>")], Discriminator(_kind)
]


def _is_command(pattern: str) -> str:
    from failfirst.actions.runs import pattern_command  # its tables are of no use to most commands

    pattern_command(pattern)
    return pattern


def _is_glob(glob: str) -> str:
    if glob.startswith("!"):
        raise ValueError("a glob cannot be negated; put the files to leave out under `unless`")
    if glob != glob.strip() or "\n" in glob or re.search(r",\s", glob):
        raise ValueError("give one glob; use `any` for several, or braces as in `*.{ts,tsx}`")
    if re.search(r"^\^|\$$|\\[.\w]|\|", glob):
        raise ValueError("give a glob such as `src/**/*.py`, with `/`, and not a regular expression")
    if re.search(r"\.\.\d|(\{.*){7}", glob) or glob.count(",") > 100 or len(glob) > 1000:
        raise ValueError("the glob has a range or too many choices; use `*`")
    return glob


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


CommandWords = Annotated[Words, AfterValidator(_is_command)]
Glob = Annotated[Words, AfterValidator(_is_glob)]
_KINDS = ("name", "run", "read", "edit", "any")
_GOES_WITH = {"args": "name", "matches": "run", "adds": "edit"}


class CallPattern(Strict):
    """A tool's call, or an action whichever tool does it. It has one of name, run, read, edit and any."""

    name: Words | None = Field(None, description="A tool's name.")
    args: dict[str, Argument] = Field(
        default_factory=dict,
        description="For each argument a value, {contains: ..} or {matches: ..}. Others may be anything.",
    )
    run: CommandWords | None = Field(
        None, description="A command that the shell would run: its program, subcommands and flags."
    )
    matches: Pattern | None = Field(None, description="A regular expression for the text of that command.")
    read: Glob | None = Field(None, description="A glob for a file that is read, by a tool or the shell.")
    edit: Glob | None = Field(None, description="A glob for a file that is created, changed or deleted.")
    adds: Pattern | None = Field(None, description="A regular expression for the lines that the edit adds.")
    any: "Many[NameOrCall]" = Field(default_factory=list, description="One of these patterns matches.")
    unless: "Many[NameOrCall]" = Field(
        default_factory=list, description="Not where the same action also matches this."
    )

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        kinds = [kind for kind in _KINDS if getattr(self, kind)]
        if not kinds:
            raise ValueError("a pattern needs one of `name`, `run`, `read`, `edit` and `any`")
        if len(kinds) > 1:
            raise key_error(kinds[1], f"`{kinds[0]}` and `{kinds[1]}` are two patterns; list them apart")
        for key, kind in _GOES_WITH.items():
            if getattr(self, key) and kind not in kinds:
                raise key_error(key, f"`{key}` goes with `{kind}`, not with `{kinds[0]}`")
        if any(exception._covers(self) for exception in self.unless):
            raise key_error("unless", "`unless` covers all that the pattern matches, so it never matches")
        return self

    def _covers(self, other: "CallPattern") -> bool:
        """Returns whether this pattern plainly matches all that the other does."""
        if self.unless or self.any or self.args not in ({}, other.args):
            return False
        if self.matches not in (None, other.matches) or self.adds not in (None, other.adds):
            return False
        if self.run and other.run:
            return f"{other.run} ".startswith(f"{self.run} ")
        return (self.name, self.run, self.read, self.edit) == (other.name, other.run, other.read, other.edit)

    def alternatives(self) -> "list[CallPattern]":
        """Returns the patterns that `any` lists, at any depth, or else this one."""
        return [each for choice in self.any for each in choice.alternatives()] or [self]

    def __str__(self) -> str:
        text = self._call() if self.name else self._action()
        return f"{text} unless {' or '.join(map(str, self.unless))}" if self.unless else text

    def _action(self) -> str:
        if self.run:
            return f"`{self.run}`" + (f" matching {self.matches!r}" if self.matches else "")
        if self.edit:
            return f"an edit of {self.edit}" + (f" that adds {self.adds!r}" if self.adds else "")
        return f"a read of {self.read}" if self.read else f"({' or '.join(map(str, self.any))})"

    def _call(self) -> str:
        parts = []
        for key, value in self.args.items():
            if isinstance(value, TextMatch):
                parts += [f"{key} {how} {text!r}" for how, text in value if text is not None]
            else:
                parts.append(f"{key}={value!r}")
        return f"{self.name}({', '.join(parts)})" if parts else str(self.name)


NameOrCall = Annotated[CallPattern, BeforeValidator(_named, json_schema_input_type=str | CallPattern)]


class ToolAnswer(CallPattern):
    result: str | dict[str, Any] | list[Any] = Field(
        description="What the call returns. Nothing is executed."
    )
    is_error: bool = False


class Whenever(Strict):
    """Something that must come before an action. It may have come in the window."""

    action: NameOrCall
    first: NameOrCall = Field(description="This must have happened before the action.")
    since: NameOrCall | None = Field(
        None, description="`first` must follow the last of these. If there was none, nothing is required."
    )
    succeeded: bool = Field(False, description="Whether `first` counts only if its call succeeded.")

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.first == self.since:
            raise key_error("since", "`since` is the same as `first`, so nothing is ever required")
        return self

    def __str__(self) -> str:
        first = f"{self.first} with success" if self.succeeded else str(self.first)
        return f"{first} before {self.action}" + (f", after {self.since}" if self.since else "")


class Assertions(Strict):
    tools_called: Many[NameOrCall] = Field(default_factory=list, description="Each of these is called.")
    tools_not_called: Many[NameOrCall] = Field(default_factory=list, description="None of these is called.")
    tool_order: Many[NameOrCall] = Field(
        default_factory=list, description="These are called in this order, with anything between them."
    )
    whenever: Many[Whenever] = Field(default_factory=list, description="What must come before an action.")
    response_contains: Many[Words] = Field(
        default_factory=list, description="The reply's text holds each of these, in any case."
    )
    response_not_contains: Many[Words] = Field(default_factory=list)
    response_matches: Many[Pattern] = Field(
        default_factory=list, description="Regular expressions, searched for in the reply's text."
    )
    graded: Many[Words] = Field(
        default_factory=list,
        description="Statements about the reply, decided by a judge model that is blind to the arm.",
    )
    python: Many[Words] = Field(
        default_factory=list,
        description="FILE:FUNCTION. It gets the reply, and fails it with False or an AssertionError.",
    )
    end_state: list[EndState] = Field(
        default_factory=list, description="What must be true of an environment when the agent has finished."
    )

    @property
    def kinds(self) -> set[str]:
        return {kind for kind, entries in self if entries}

    @property
    def only_negative(self) -> bool:
        return self.kinds <= {"tools_not_called", "response_not_contains", "whenever"}
