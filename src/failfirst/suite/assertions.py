"""What a test asserts, as data."""

from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from failfirst.suite.environment import EndState
from failfirst.suite.strict import Many, Pattern, Strict, Words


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


class CallPattern(Strict):
    name: Words
    args: dict[str, Argument] = Field(
        default_factory=dict,
        description="For each argument a value, {contains: ..} or {matches: ..}. Others may be anything.",
    )

    def __str__(self) -> str:
        parts = []
        for key, value in self.args.items():
            if isinstance(value, TextMatch):
                parts += [f"{key} {how} {text!r}" for how, text in value if text is not None]
            else:
                parts.append(f"{key}={value!r}")
        return f"{self.name}({', '.join(parts)})" if parts else self.name


class ToolAnswer(CallPattern):
    result: str | dict[str, Any] | list[Any] = Field(
        description="What the call returns. Nothing is executed."
    )
    is_error: bool = False


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


NameOrCall = Annotated[CallPattern, BeforeValidator(_named, json_schema_input_type=str | CallPattern)]


class Assertions(Strict):
    tools_called: Many[NameOrCall] = Field(default_factory=list, description="Each of these is called.")
    tools_not_called: Many[NameOrCall] = Field(default_factory=list, description="None of these is called.")
    tool_order: Many[NameOrCall] = Field(
        default_factory=list, description="These are called in this order, with anything between them."
    )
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
        return self.kinds <= {"tools_not_called", "response_not_contains"}
