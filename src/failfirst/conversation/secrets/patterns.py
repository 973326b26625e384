"""Pieces of patterns that several searches share."""

import re
from functools import cache

# What tools put at the start of a line: a line number, or the sign of a diff.
MARGIN = r"[ \t]{0,40}+(?:\d{1,6}[→\t:|-])?[+>]?"
LINE_BREAK = rf"[ \t]{{0,9}}+[\r\n\f]{{1,6}}+{MARGIN}[ \t]{{0,40}}+"
QUOTE = r"""\\{0,3}["'`]"""  # also inside a JSON string


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Returns the compiled pattern. Compiling every pattern on import would slow each command's start."""
    return re.compile(pattern, re.ASCII)
