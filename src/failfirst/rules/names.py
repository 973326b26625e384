"""Finds the rule that a test names."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import zip_longest

from failfirst.files import shown
from failfirst.rules.file import Rule, RuleFile
from failfirst.suggestions import suggestion

_MARKUP = re.compile(r"[*_`]")
_DECORATION = re.compile(r"^[\W\d]+|[^\w)+#]+$")  # as in `3. Git`, `🚀 Git` and `Git:`


def find_rule(files: Sequence[RuleFile], name: str) -> Rule:
    """The one rule that `name` picks: a heading (`Parent > Child` if need be), else by its words.

    Raises ValueError for none or several.
    """
    rules = [rule for file in files for rule in file.rules]
    headings = [rule for rule in rules if rule.kind == "heading"]
    wanted = _plain(name)
    heading = wanted.lstrip("# ")
    found = [rule for rule in headings if heading in _heading_names(rule, _plain)]
    found = found or [rule for rule in headings if heading and heading in _heading_names(rule, _bare)]
    if not found and wanted:
        words = re.compile(
            r"(?<![a-z])" * ("a" <= wanted[0] <= "z") + re.escape(wanted)
        )  # `Ports` is not in "reports"
        found = [rule for rule in rules if rule.kind != "heading" and words.search(_plain(rule.text))]
        found = [
            rule for rule, after in zip_longest(found, found[1:]) if not (after and rule.contains(after))
        ]
        found = [rule for rule in found if _plain(rule.title) == wanted] or found
    if len(found) == 1:
        return found[0]
    if found:
        places = ", ".join(rule.place for rule in found[:6])
        fix = "write `Parent > Heading`" if found[0].kind == "heading" else "quote more of the one you mean"
        raise ValueError(f"rule {name!r} matches {len(found)} places ({places}); {fix}")
    titles = [rule.title for rule in headings]
    fix = suggestion(name, titles) if titles else "quote a few words of one bullet or paragraph"
    raise ValueError(f"rule {name!r} is not in {', '.join(shown(file.path) for file in files)}; {fix}")


def _heading_names(rule: Rule, spelling: Callable[[str], str]) -> list[str]:
    path = [spelling(title) for title in (*rule.under, rule.title)]
    return [" > ".join(path[start:]) for start in range(len(path))]


def _plain(text: str) -> str:
    return " ".join(_MARKUP.sub("", unicodedata.normalize("NFC", text)).casefold().split())


def _bare(title: str) -> str:
    return _DECORATION.sub("", _plain(title[:200]))
