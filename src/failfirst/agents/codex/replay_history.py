"""Writes a request's items as the history of a Codex thread."""

from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

# How the developer's messages start that Codex writes anew for each thread.
_WRITTEN_ANEW = ("<tools>", "<multi_agent_role>", "<multi_agent_mode>")
_ENVIRONMENT = "<environment_context>"


def thread_items(sent: list[Json], folder: str | None) -> Iterator[Json]:
    """Yields the `input` of a Responses request in the long form that Codex takes.

    If the items do not describe their environment, a first one says that the chat is held in `folder`.
    """
    items = [item if "type" in item else _message(item) for item in sent]
    texts = [part.get("text", "") for item in items if "role" in item for part in item["content"]]
    if folder and not any(text.startswith(_ENVIRONMENT) for text in texts):
        context = f"{_ENVIRONMENT}\n  <cwd>{folder}</cwd>\n</environment_context>"
        yield _message({"role": "user", "content": context})
    yield from (item for item in items if "role" not in item or item["content"])


def _message(item: Json) -> Json:
    parts = item["content"]
    if isinstance(parts, str):
        parts = [{"type": "output_text" if item["role"] == "assistant" else "input_text", "text": parts}]
    if item["role"] == "developer":
        parts = [part for part in parts if not part.get("text", "").startswith(_WRITTEN_ANEW)]
    return item | {"type": "message", "content": parts}
