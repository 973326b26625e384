"""Where rules go for an agent that has no place of its own for them."""

from collections.abc import Mapping, Sequence

from failfirst.agents import is_rule_file
from failfirst.rules.ruleset import RuleSet

RULES_SLOT = "{{rules}}"


def system_prompt(rules: RuleSet, base: str | None, recorded: Sequence[str] = ()) -> str:
    """Returns the prompt with the rules in it: `base`, or else the recorded one, split where they go."""
    text = "\n\n".join(filter(None, (file.text.strip() for file in rules.files)))
    parts = list(recorded) if base is None else base.split(RULES_SLOT)
    if len(parts) > 1:
        return text.join(parts).strip()
    return "\n\n".join(filter(None, [*map(str.strip, parts), text]))


def texts_by_name(rules: RuleSet) -> dict[str, str]:
    """Returns the text of each file under its name, for an agent that reads its rules from disk."""
    texts: dict[str, str] = {}
    for file in rules.files:
        name = file.home.name
        texts[name] = f"{texts[name]}\n{file.text}" if name in texts else file.text
    return texts


def as_one_file(rules: Mapping[str, str], name: str) -> dict[str, str]:
    """All of the rules under the one name that some agent reads."""
    return {name: "\n".join(rules.values())} if rules else {}


def findable(rules: Mapping[str, str]) -> dict[str, str]:
    """The rules under their own names, and as AGENTS.md too if no agent would look for any of those."""
    return dict(rules) if any(map(is_rule_file, rules)) else {**rules, **as_one_file(rules, "AGENTS.md")}
