"""The files from which agent programs take their rules."""

import re
from collections.abc import Mapping

_RULE_FILE = re.compile(
    r"(?:^|/)(?:(?:AGENTS?|CLAUDE|GEMINI)(?:\.override|\.local)?\.md|\.(?:cursor|windsurf|cline)rules(?:/.*)?"
    r"|\.(?:claude|cursor)/rules/.*|\.github/copilot-instructions\.md)$",
    re.IGNORECASE,
)


def is_rule_file(path: str) -> bool:
    return bool(_RULE_FILE.search(path))


def as_one_file(rules: Mapping[str, str], name: str) -> dict[str, str]:
    """All of the rules under the one name that some agent reads."""
    return {name: "\n".join(rules.values())} if rules else {}


def findable(rules: Mapping[str, str]) -> dict[str, str]:
    """The rules under their own names, and as AGENTS.md too if no agent would look for any of those."""
    return dict(rules) if any(map(is_rule_file, rules)) else {**rules, **as_one_file(rules, "AGENTS.md")}
