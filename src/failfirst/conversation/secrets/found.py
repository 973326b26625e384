"""The result of a search for secrets."""

from typing import NamedTuple


class Found(NamedTuple):
    """A secret at `text[start:end]`. `kind` names it for people, such as "GitHub token"."""

    start: int
    end: int
    kind: str
