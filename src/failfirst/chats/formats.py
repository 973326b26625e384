"""The formats of transcript files, told apart by their content."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from failfirst.agents import AGENTS
from failfirst.agents.opencode import database as opencode_db
from failfirst.chats import recording
from failfirst.conversation.fixture import load_fixture
from failfirst.errors import InputError
from failfirst.files import read_json, shown
from failfirst.sources import atif, trajectory
from failfirst.sources.history import MALFORMED, History, Span
from failfirst.sources.log import Log, first_records

_FIRST_LINES = 200  # bookkeeping may come first


class LogFormat(Protocol):
    """JSON Lines."""

    def recognises(self, record: dict[str, Any]) -> bool: ...
    def read(self, path: Path, span: Span) -> History: ...


class DocumentFormat(Protocol):
    """One JSON document."""

    def recognises(self, document: Any) -> bool: ...
    def read_document(self, path: Path, document: Any) -> History: ...


_READERS: list[Any] = [import_module(agent.reader) for agent in AGENTS.values() if agent.reader]
LOGS: list[LogFormat] = [reader for reader in _READERS if hasattr(reader, "read")]
DOCUMENTS: list[DocumentFormat] = [
    *(reader for reader in _READERS if hasattr(reader, "read_document")),
    atif,
    trajectory,
]


def usual_stores(folder: Path) -> Iterator[Path]:
    """Yields the files and folders in which agents keep the chats that they had in this folder."""
    for agent in AGENTS.values():
        yield from agent.stores(folder)
    yield from recording.stores(folder)


def working_folder(path: Path) -> str | None:
    """Where the agent worked, if the file's first line tells."""
    match next(first_records(path, 1), None):
        case {"payload": {"cwd": str(folder)}} | {"cwd": str(folder)}:
            return folder
    return None


def read_transcript(path: Path, span: Span, chat: str = "") -> History:
    """`chat` chooses among those of a database or a recording."""
    try:
        if opencode_db.is_opencode(path):
            return opencode_db.read(path, chat, span)
        return recording.read(path, span, chat) if recording.is_recording(path) else _read(path, span)
    except MALFORMED as error:
        raise InputError(f"{shown(path)}: too damaged to read ({type(error).__name__}: {error})") from None


def read_chats(path: Path) -> Iterable[History]:
    """Every chat of a transcript file."""
    return recording.read_all(path) if recording.is_recording(path) else [read_transcript(path, Span())]


def _read(path: Path, span: Span) -> History:
    objects = with_role = 0
    for record in first_records(path, _FIRST_LINES):
        if log_format := next((f for f in LOGS if f.recognises(record)), None):
            return log_format.read(path, span)
        objects, with_role = objects + 1, with_role + ("role" in record)
    warnings: list[str] = []
    if with_role > 1:  # a plain list, one message to a line
        document: Any = [record for _, record in Log(path, warnings).skim(dict)]
    else:
        document = read_json(path) if objects < 2 else None
    if isinstance(document, dict) and str(document.get("format")).startswith("failfirst.fixture/"):
        return _fixture(path)
    if document_format := next((f for f in DOCUMENTS if f.recognises(document)), None):
        history = document_format.read_document(path, document)
        history.warnings += warnings
        return history
    raise InputError(
        f"{shown(path)}: holds no messages in a format that failfirst reads (Claude Code, Codex, Gemini CLI, "
        "OpenCode, pi, ATIF, a recording, or a list of OpenAI or Anthropic messages)"
    )


def _fixture(path: Path) -> History:
    fixture = load_fixture(path)
    history = History("fixture", path.stem, fixture.messages, system=fixture.system, tools=fixture.tools)
    history.some_tools, history.model = fixture.inferred_tools, fixture.model
    history.opener, history.older = fixture.opener, fixture.older
    return history
