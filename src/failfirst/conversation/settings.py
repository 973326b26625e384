"""A model's settings as a fixture records them, under names that are the same for every API."""

from typing import Any

# Each setting, and where in a request's body the vendors put it.
_PLACES = {
    "thinking": ["thinking"],
    "effort": ["output_config.effort", "reasoning.effort", "reasoning_effort"],
    "reasoning_context": ["reasoning.context"],
    "verbosity": ["text.verbosity", "verbosity"],
    "temperature": ["temperature", "generationConfig.temperature"],
    "top_p": ["top_p", "generationConfig.topP"],
    "parallel_tool_calls": ["parallel_tool_calls"],
    "max_tokens": ["max_tokens", "max_output_tokens", "max_completion_tokens"],
    "thinking_config": ["generationConfig.thinkingConfig"],
}


def request_settings(body: dict[str, Any]) -> dict[str, Any]:
    """Returns the settings in a request's body that bear on what the model does."""
    settings = {}
    for name, places in _PLACES.items():
        for place in places:
            if (value := _value_at(body, place)) is not None:
                settings[name] = value
    return settings


def _value_at(value: Any, place: str) -> Any:
    for key in place.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value
