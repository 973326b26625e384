"""What `init` and `new` say. Each ends with the command to type next."""

import os
import shlex
from collections.abc import Iterator

from failfirst.authoring.init import RECENT_CHATS, Setup
from failfirst.authoring.new import NewTest
from failfirst.files import shown
from failfirst.report.text import counted, one_line, printable
from failfirst.report.transcript import dump_notes
from failfirst.suite.project import PROJECT_FILE


def setup_text(setup: Setup) -> str:
    chats, key = setup.chats, setup.key_variable
    kinds = ", ".join(dict.fromkeys(chat.kind for chat in chats))
    number = counted(len(chats), "chat") + " or more" * (len(chats) == RECENT_CHATS)
    facts = {
        "rules": ", ".join(setup.rules) or "none found; write AGENTS.md, or set `rules`",
        "history": f"{number} ({setup.source or kinds})"
        if chats
        else f"none found in {setup.source or 'the usual stores'}; set `source`, or use `failfirst record`",
        "model": _model(setup),
    }
    if key:
        state = "is set" if os.environ.get(key, "").strip() else f"is not set; before `run`: export {key}=..."
        facts["key"] = f"{key} {state}"
    elif setup.model:
        facts["key"] = "none, unless your server wants one: then name its variable in `api_key_env`"
    lines = [f"Wrote {PROJECT_FILE}." if setup.written else f"{PROJECT_FILE} exists, and is left as it is."]
    lines += [f"  {name:8} {one_line(fact)}" for name, fact in facts.items()]
    if key:
        lines.append(f"  {'':8} Tests call the API and are billed to that key. An agent's login is not used.")
    if setup.ignored:
        lines.append("Added .failfirst/, where samples are kept, to .gitignore.")
    return "\n".join([*lines, f"Next: failfirst chats{'' if chats else ' --source PATH'}"])


def _model(setup: Setup) -> str:
    if setup.model:
        return setup.model + (f" (the chats used {setup.recorded_model})" if setup.recorded_model else "")
    used = f"the chats used {setup.recorded_model}" if setup.recorded_model else "no chat names one"
    return f"not set ({used}); set `model` in {PROJECT_FILE}"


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
