"""From a model as a transcript names it to `provider/name`."""

import re

from failfirst.models.providers import PROVIDERS

_FAMILIES = (
    # Clouds and gateways put a region or a vendor before the name, and a version or a context size after it.
    ("anthropic", re.compile(r"(?:.*[./])?(claude-[\w.-]+?)(?:-v\d+(?::\d+)?|@\w+|\[\w+\])?")),
    ("openai", re.compile(r"(?:.*/)?((?:gpt-(?!oss)|o\d|codex-)[\w.-]*)")),
    ("gemini", re.compile(r"(?:.*/)?(gemini-[\w.-]+)")),
)


def provider_model(recorded: str) -> str | None:
    """None where the name does not tell who serves it."""
    if recorded.partition("/")[0] in PROVIDERS.keys() - {"chat", *dict(_FAMILIES)} and "/" in recorded:
        return recorded
    for provider, family in _FAMILIES:
        if found := family.fullmatch(recorded):
            return f"{provider}/{found[1].replace('.', '-') if provider == 'anthropic' else found[1]}"
    return f"ollama/{recorded}" if re.fullmatch(r"[\w.-]+:[\w.-]+", recorded) else None
