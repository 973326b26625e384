"""Searches with a user's regular expression, which could otherwise take for ever."""

from functools import lru_cache
from typing import Any

from failfirst.errors import TrialError

TIME_LIMIT = 2.0  # seconds of CPU for one search


def search(pattern: str, text: str) -> bool:
    """Returns whether the expression occurs in the text. Raises TrialError past the time limit."""
    expression, limit = _compiled(pattern)
    try:
        return expression.search(text, timeout=limit) is not None
    except TimeoutError:
        raise TrialError(
            "check",
            f"the regular expression {pattern!r} took more than {TIME_LIMIT:g} seconds; "
            "look for a repetition inside a repetition, as in (a+)+",
        ) from None


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> tuple[Any, float | None]:
    """Returns the expression and its time limit. Watching the clock is slow, so a linear one has none."""
    import regex  # slow to import, and many tests have no expression

    try:
        return regex.compile(pattern), TIME_LIMIT if set(pattern.removeprefix("(?m)")) & set(
            "*+{?|"
        ) else None
    except regex.error as error:
        raise TrialError("check", f"{pattern!r} is not a regular expression: {error}") from None
