"""Tells the user of a choice that was made for them, or of a long wait."""

import sys


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)  # stdout may be a JSON document
