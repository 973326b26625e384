"""The patch of a start state is committed, so what the chat wrote is redacted as its fixture is."""

from collections.abc import Mapping
from difflib import SequenceMatcher
from pathlib import Path

from failfirst.conversation.personal import text_without_personal_details
from failfirst.conversation.redaction import Secrets
from failfirst.trials.environment.files import File


def edited_files(
    files: Mapping[str, File], texts: Mapping[str, str | None], secrets: Secrets
) -> tuple[dict[str, File | None], list[str]]:
    """Returns each file that differs from the commit's, and the paths of those that had to be redacted."""
    edited: dict[str, File | None] = {}
    redacted = []
    for path, text in texts.items():
        old, new = files.get(path), None
        if text is not None:
            safe = _with_safe_additions(old.content if old else b"", text, secrets)
            new = File("file", safe.encode(errors="surrogateescape"), old.mode if old else 0o644)
            if safe != text:
                redacted.append(path)
        if new != old:
            edited[path] = new
    return edited, redacted


def committable(text: str, secrets: Secrets) -> str:
    """Returns the text without secrets, names of home folders and e-mail addresses."""
    secrets.learn(text)
    return text_without_personal_details(secrets.redact_learned(text), [str(Path.home())])


def _with_safe_additions(committed: bytes, text: str, secrets: Secrets) -> str:
    """Returns the text, redacted only in the lines that the commit does not have already."""
    old, new = committed.decode(errors="surrogateescape").splitlines(True), text.splitlines(True)
    parts = []
    for kind, _, _, start, end in SequenceMatcher(None, old, new).get_opcodes():
        part = "".join(new[start:end])
        parts.append(part if kind == "equal" else committable(part, secrets))
    return "".join(parts)
