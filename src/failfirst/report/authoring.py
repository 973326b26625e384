"""What `new` says. It ends with the command to type next."""

import shlex
from collections.abc import Iterator

from failfirst.authoring.new import NewTest
from failfirst.files import shown
from failfirst.report.text import counted, one_line, printable
from failfirst.report.transcript import dump_notes


def new_test_text(new: NewTest) -> str:
    path = shown(new.test.path)
    lines = [
        *dump_notes(new.fixture, new.fixture_path),
        one_line(f"Wrote {path}:"),
        "",
        *(f"  {printable(line)}" for line in new.test.path.read_text("utf-8").splitlines()[1:]),
        "",
        one_line(f"Checked: the recorded reply {new.at} fails {counted(new.broken, 'assertion')}."),
        *_warnings(new),
        printable(f"Next: failfirst run {shlex.quote(path)}"),
    ]
    return "\n".join(lines)


def _warnings(new: NewTest) -> Iterator[str]:
    # Of a raw thread, the fixture's own notes have warned already.
    yield from (one_line(f"warning: {note}") for note in new.notes if "--package" not in note)
    if new.test.file.assertions.response_not_contains:
        yield "warning: the reply calls no tool, so only its first words are forbidden; say what was wrong"
    if "thread" in new.fixture.source and not new.test.file.agent:
        yield "warning: the thread will get the main agent's prompt and rules; set `agent` (--agent NAME)"
    if not new.test.rules.files:
        yield "warning: with no rules file the test has one arm; write the rule, then name it in `rule`"
