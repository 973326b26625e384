"""From a reply that went wrong to a fixture and a test that the reply fails."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from failfirst.authoring.borrowed import with_borrowed_tools
from failfirst.authoring.draft import Draft
from failfirst.authoring.incident import Incident, find_incident, read_through_reply
from failfirst.chats.catalog import open_chat
from failfirst.chats.dump import open_thread
from failfirst.chats.location import Source
from failfirst.checks.replies import forbidden, missing
from failfirst.conversation.fixture import encode_fixture
from failfirst.conversation.messages import Conversation
from failfirst.errors import InputError
from failfirst.files import shown, write_atomic
from failfirst.sources.history import History, Span
from failfirst.suite.discover import find_tests, load_test
from failfirst.suite.project import PROJECT_FILE, Project
from failfirst.suite.test import Test
from failfirst.trials.history.plan import HistoryPlan


@dataclass(frozen=True)
class Wanted:
    """What the command line says."""

    chat: str
    at: str
    rules: Sequence[str] = ()
    expected: Sequence[str] = ()
    thread: str | None = None
    package: bool = False
    reads: Sequence[str] = ()
    last: int | None = None
    name: str | None = None
    agent: str | None = None
    output: Path | None = None


@dataclass(frozen=True)
class NewTest:
    test: Test
    fixture: Conversation
    fixture_path: Path
    at: str
    broken: int  # assertions that the recorded reply fails
    notes: list[str]  # what `run` would warn of


def new_test(wanted: Wanted, project: Project, source: Source) -> NewTest:
    """Writes both files or neither."""
    incident = _incident(wanted, project, source)
    name, path, fixture_path = _paths(wanted, project, incident)
    settings = (project.file, *filter(None, [project.file.agents.get(wanted.agent or "")]))
    if not any(layer.tools for layer in settings):
        offered = with_borrowed_tools(incident.fixture, wanted.expected, source, project.root)
        incident = replace(incident, fixture=offered)
    has_rules = project.default_rules or any(layer.rules for layer in settings)
    rules = wanted.rules or ([] if has_rules else ["none"])
    draft = Draft(incident, name, f"fixtures/{fixture_path.name}", rules, wanted.expected, wanted.agent)
    with _provisional({fixture_path: encode_fixture(incident.fixture), path: draft.text().encode()}):
        plan = _load(path)
        assertions, replies = plan.test.file.assertions, [incident.reply]
        broken = forbidden(assertions, replies) + missing(assertions, replies)
        if not broken:
            raise InputError(
                f"reply {incident.at} would pass the test, since it does what --expect asks; "
                "check --at, or expect another tool"
            )
    return NewTest(plan.test, incident.fixture, fixture_path, incident.at, len(broken), plan.notes)


def _incident(wanted: Wanted, project: Project, source: Source) -> Incident:
    if wanted.reads and not wanted.package:
        raise InputError("--read adds files to a packaged thread; give --package too")
    if wanted.package and wanted.last:
        raise InputError("a packaged thread keeps its brief; leave out --last")

    def read(span: Span) -> History:
        chat = open_chat(wanted.chat, source, project.root, Span(last=1) if wanted.thread else span)
        return open_thread(chat, wanted.thread, span)

    history = read_through_reply(read, wanted.at)
    return find_incident(history, wanted.at, wanted.last, wanted.package, wanted.reads)


def _paths(wanted: Wanted, project: Project, incident: Incident) -> tuple[str, Path, Path]:
    """The test's name, its file and its fixture's. A name that nobody chose is numbered until it is free."""
    output = wanted.output
    file = output if output and output.suffix in (".yaml", ".yml") else None
    if output and not file and output.suffix and not output.is_dir():
        raise InputError(f"-o {output}: name a .yaml file for the test, or a folder")
    folder = file.parent if file else output or _tests_folder(project)
    chosen = wanted.name or (file and file.stem)
    default = " ".join(wanted.rules) or f"chat {incident.fixture.source['chat'][:8]} {incident.at[-8:]}"
    for number in count(1):
        name = chosen or _slug(default) + f"-{number}" * (number > 1)
        path = file or folder / f"{_slug(name)}.yaml"
        fixture = folder / "fixtures" / f"{path.stem}.json"
        taken = [each for each in (path, fixture) if os.path.lexists(each) or each.name == PROJECT_FILE]
        if not taken:
            break
        if chosen:
            raise InputError(f"{shown(taken[0])} is taken; choose another --name or -o, or delete it first")
    return name, path, fixture


def _tests_folder(project: Project) -> Path:
    """Where a bare `run` will look."""
    first = project.test_paths[0]
    if project.file.tests:
        return first.parent if first.is_file() else first
    return first if first.is_dir() and find_tests([first]) else project.root / "evals"


def _slug(text: str) -> str:
    return "-".join(re.findall(r"\w+", text.lower()))[:50].strip("-") or "test"


@contextmanager
def _provisional(files: dict[Path, bytes]) -> Iterator[None]:
    """New files, which go again, with the folders made for them, unless the block ends well."""
    folders = {folder for path in files for folder in path.parents if not os.path.lexists(folder)}
    try:
        for path, data in files.items():
            write_atomic(path, data)
        yield
    except BaseException:
        for made in (*files, *sorted(folders, reverse=True)):
            with suppress(OSError):
                made.unlink() if made in files else made.rmdir()
        raise


def _load(path: Path) -> HistoryPlan:
    """A mistake in the draft is one in a flag, and the draft will be gone when it is reported."""
    try:
        plan = HistoryPlan.load(load_test(path))
        plan.check_ending()
    except InputError as error:
        cause = re.sub(rf"^{re.escape(shown(path))}:\d+: ", "", str(error))
        raise InputError(f"{cause} (no test was written)") from None
    return plan
