"""Looks at a folder, and writes the failfirst.yaml that fits it."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from failfirst.agents import AGENTS, DEFAULT_RULE_FILES
from failfirst.authoring.model_names import provider_model
from failfirst.authoring.yamltext import comment, flow
from failfirst.chats.catalog import list_chats
from failfirst.chats.location import Source, anchored, portable
from failfirst.errors import InputError
from failfirst.files import MAX_TEXT_BYTES, read_bytes, read_text, write_atomic
from failfirst.models.providers import PROVIDERS, resolve_endpoint
from failfirst.sources.history import Summary
from failfirst.sources.sqlite import is_sqlite
from failfirst.suite.project import PROJECT_FILE, Project

RECENT_CHATS = 20  # whose commonest model is proposed
_IGNORED = re.compile(rb"^(\xef\xbb\xbf)?(/|\*\*/)?\.failfirst/?\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Setup:
    rules: list[str]
    source: str | None  # None for the agents' usual stores
    chats: list[Summary]  # the newest
    recorded_model: str | None
    model: str | None
    base_url: str | None
    key_variable: str | None
    written: bool  # False if the folder had a failfirst.yaml, whose settings these then are
    ignored: bool  # whether .gitignore got a line


def initialise(root: Path, source: str | None, model: str | None, base_url: str | None) -> Setup:
    path = root / PROJECT_FILE
    written = not os.path.lexists(path)
    if written:
        source, chats = _history(root, source)
        rules = _rule_files(root, chats)
        if model:
            resolve_endpoint(model, base_url, None, {})
        elif base_url:
            raise InputError("--base-url needs the model that it serves; give --model chat/NAME too")
    elif source or model or base_url:
        raise InputError(f"{PROJECT_FILE} exists and is never overwritten; edit it, or delete it first")
    else:
        project = Project(root)
        own = project.file
        rules = own.rules or [file.name for file in project.default_rules]
        source = _public(own.source if isinstance(own.source, str | None) else own.source.url, root)
        chats, model, base_url = _recent(own.source, root), own.model, own.base_url
    used = Counter(chat.model for chat in chats if chat.model).most_common(1)
    recorded = used[0][0] if used else None
    if written and not model and recorded:
        model = provider_model(recorded)
    provider = PROVIDERS.get((model or "").partition("/")[0])
    key = provider.key_variable if provider and provider.vendor else None
    key = key if written else Project(root).file.api_key_env or key
    setup = Setup(rules, source, chats, recorded, model, base_url, key, written, _ignore_store(root))
    if written:
        write_atomic(path, "".join(f"{line}\n" for line in _lines(setup)).encode())
    return setup


def _history(root: Path, source: str | None) -> tuple[str | None, list[Summary]]:
    """The source that was named, else the agents' usual stores, else a database of chats in the folder."""
    if source:
        return _public(source, root), list(islice(list_chats(source, root), RECENT_CHATS))
    files = (path for suffix in ("db", "sqlite", "sqlite3") for path in sorted(root.glob(f"*.{suffix}")))
    for candidate in (None, *(f"./{path.name}" for path in files if path.is_file() and is_sqlite(path))):
        if chats := _recent(candidate, root):
            return _public(candidate, root), chats
    return None, []


def _recent(source: Source, root: Path) -> list[Summary]:
    with suppress(InputError):
        return list(islice(list_chats(source, root), RECENT_CHATS))
    return []


def _public(source: str | None, root: Path) -> str | None:
    """As it may stand in a file that is committed."""
    if source is None:
        return None
    if "://" not in (location := anchored(source, root)):
        return portable(Path(location), root)
    from failfirst.sources.sql.database import public_url

    return public_url(location)


def _rule_files(root: Path, chats: list[Summary]) -> list[str]:
    """The file that the newest chat's agent reads. CLAUDE.md often only links to, or imports, AGENTS.md."""
    newest = AGENTS.get(chats[0].kind) if chats else None
    known = [name for agent in AGENTS.values() for name in agent.rule_files]
    names = (*(newest.rule_files if newest else ()), *DEFAULT_RULE_FILES, *known)
    name = next((name for name in names if (root / name).is_file()), None)
    if name is None or not (root / "AGENTS.md").is_file():
        return [name] if name else []
    if (root / name).samefile(root / "AGENTS.md"):
        return ["AGENTS.md"]
    rest, imports = re.subn(r"@(\.{1,2}/)?AGENTS\.md", "", read_text(root / name))
    return ["AGENTS.md"] * bool(imports) + [name] * bool(rest.strip() or not imports)


def _ignore_store(root: Path) -> bool:
    path = root / ".gitignore"
    old = read_bytes(path, MAX_TEXT_BYTES) if path.exists() else b""
    if _IGNORED.search(old):
        return False
    end = b"\r\n" if b"\r\n" in old else b"\n"
    write_atomic(path, old + end * (old[-1:] not in (b"", b"\n")) + b".failfirst/" + end)
    return True


def _lines(setup: Setup) -> Iterator[str]:
    yield "# Every key is optional. Paths are relative to this file."
    yield ""
    yield f"# The model under test, as provider/name. Providers: {', '.join(PROVIDERS)}."
    if setup.key_variable:
        yield f"# Its key is read from {setup.key_variable}, or the variable that `api_key_env` names."
    yield (
        f"model: {flow(setup.model)}"
        if setup.model
        else comment(f"model: chat/{setup.recorded_model or 'NAME'}")
    )
    yield f"base_url: {flow(setup.base_url)}" if setup.base_url else "# base_url: http://127.0.0.1:8080/v1"
    yield "# params: {temperature: 1, max_tokens: 4096}"
    yield ""
    yield "# The rules to prove: a file, or a list of files."
    rules = setup.rules[0] if len(setup.rules) == 1 else setup.rules
    yield f"rules: {flow(rules)}" if rules else "# rules: AGENTS.md"
    yield ""
    yield "# The agent's base prompt and tool schemas. Without them, a fixture's own are used."
    yield "# system: system.md"
    yield "# tools: tools.json"
    yield ""
    yield "# The agent's history: a database, a file or a folder. Default: agents' chats in this folder."
    yield f"source: {flow(setup.source)}" if setup.source else "# source: sqlite:///agent.db"
    yield ""
    yield "# Where a bare `failfirst run` looks."
    yield "# tests: evals"
