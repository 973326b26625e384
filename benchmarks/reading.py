"""Large stores of history. They are made once, and kept in the scratch folder."""

import itertools
import json
import random
import re
import sqlite3
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.job import source_text
from benchmarks.measure import Bench, Row, need, ratio
from tests.support.stores import SCHEMA, claude_line, result, text, use

_PARSE = "import msgspec, sys\nfor line in open(sys.argv[1], 'rb', 2**16): msgspec.json.decode(line)"


def transcript(bench: Bench) -> Iterator[Row]:
    size = bench.size(10**9)
    path = _made(bench, f"transcript-{size}.jsonl", lambda path: _write_transcript(path, size, "/project"))
    commands: list[list[object]] = [["dump-fixture", path, "--last", 300], ["python", "-c", _PARSE, path]]
    ours, parsing = bench.compare(bench.folder("transcript"), *commands, repeats=3)
    need(300 <= len(ours.json["messages"]) <= 302, "the window is dumped")
    work, figures = f"`--last 300` of {size / 1e9:g} GB", f"{ours.cpu:.1f} s against {parsing.cpu:.1f}"
    yield ratio(f"{work}, CPU: against parsing its lines", figures, ours.cpu / parsing.cpu, 3)
    yield Row(f"{work}: peak memory", f"{ours.memory:.0f} MiB", "300 MiB", ours.memory <= 300)


def database(bench: Bench) -> Iterator[Row]:
    def dump(rows: int) -> list[object]:
        path = _made(bench, f"rows-{rows}.db", lambda path: _write_database(path, rows))
        first = rows // 16 * 8
        return ["dump-fixture", "long", first, first + 598, "--source", path]

    rows = bench.size(5_000_000)
    large, small = bench.compare(bench.folder("database"), dump(rows), dump(5000))
    need(len(large.json["messages"]) == len(small.json["messages"]) == 300, "the range is dumped")
    figures = f"{large.cpu:.2f} s against {small.cpu:.2f}"
    yield ratio(f"300 of {rows:,} rows, CPU: against 5,000 rows", figures, large.cpu / small.cpu, 2)


def chats(bench: Bench) -> Iterator[Row]:
    count, folder = bench.size(2000), bench.folder("chats")
    store = folder / "home/.claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(folder))
    store.mkdir(parents=True)
    (folder / "failfirst.yaml").write_text("model: anthropic/some-model\nrules: AGENTS.md\n")
    for _ in range(count):
        _write_transcript(store / f"{uuid.uuid4()}.jsonl", 50_000, str(folder))
    first = bench.run(folder, "failfirst", "chats", "--json", "--limit", 0)
    need(len(first.json["chats"]) == count, "every chat is found")
    again, help = bench.compare(folder, ["failfirst", "chats"], ["failfirst", "--help"], repeats=15)
    figures = f"first {first.cpu:.1f} s, then {again.cpu:.2f} against {help.cpu:.2f}"
    yield ratio(
        f"`chats` over {count:,} transcripts, CPU: against `--help`", figures, again.cpu / help.cpu, 3
    )


def _made(bench: Bench, name: str, write: Callable[[Path], None]) -> Path:
    if not (path := bench.scratch / "data" / name).exists():
        path.parent.mkdir(exist_ok=True)
        (draft := path.with_suffix(".draft")).unlink(missing_ok=True)
        write(draft)
        draft.rename(path)
    return path


_OUTPUTS = [source_text(size, random.Random(size)) for size in (40, 200, 600, 1500, 3000, 12_000)]


def _said(outputs: list[str]) -> Iterator[tuple[str, object]]:
    for number, output in enumerate(itertools.cycle(outputs)):
        yield "user", f"Please look at bug {number}."
        yield "assistant", [use(f"call_{number}", "Read", file_path=f"src/part{number}.py")]
        yield "user", [result(f"call_{number}", output)]
        yield "assistant", [text(f"Bug {number} is in that file.")]


def _write_transcript(path: Path, size: int, project: str) -> None:
    """Claude Code's form, at about 1.1 KB a line."""
    usual = {"cwd": project, "sessionId": path.stem, "timestamp": "2026-05-01T10:00:00.000Z"}
    parent, written = None, 0
    with path.open("w") as file:
        for role, content in _said(_OUTPUTS):
            if written >= size and isinstance(content, str):
                return
            line = claude_line(id := str(uuid.uuid4()), parent, role, content, isSidechain=False, **usual)
            written += file.write(json.dumps(line) + "\n")
            parent = id


def _write_database(path: Path, rows: int) -> None:
    """Every second row belongs to one long chat, and the rest to a thousand others."""

    def made() -> Iterator[tuple[int, str, str, str]]:
        for number, (role, content) in zip(range(rows // 2), _said(_OUTPUTS[:2]), strict=False):
            yield 2 * number, "long", role, (stored := json.dumps(content))
            yield 2 * number + 1, f"other-{number // 4 % 1000}", role, stored

    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(SCHEMA)
        connection.executemany("insert into messages values (?, ?, ?, ?)", made())
        connection.execute("create index by_chat on messages (chat_id, id)")
