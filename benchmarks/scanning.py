"""`scan` on many chats. They are made once, and kept in the scratch folder."""

import json
import random
import shutil
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.job import source_text
from benchmarks.measure import Bench, Row, median, need, ratio, share
from benchmarks.peers.install import folder_of
from tests.support.stores import claude_line, result, text, use

CHATS, PROJECT = 600, "/project"
_PARSE = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).glob("*.jsonl"):
    for line in path.open("rb"):
        json.loads(line)
"""
_OUTPUTS = [source_text(size, random.Random(size)) for size in (40, 200, 600, 1500, 3000, 9000, 35_000)]
# Each {} becomes a number. As in real chats, a little over half of the commands are then new ones.
_COMMANDS = (
    "git status --short",
    "git diff HEAD~{} -- src/ | head -50",
    "go test ./part{}/... -run TestCase 2>&1 | tail -30",
    'grep -rn "name{}" src --include="*.go"',
    "make lint",
    "make fmt && go build ./...",
    "git log --oneline -5",
    "git add -A && git commit -m \"$(cat <<'EOF'\nMend bug {}\nEOF\n)\"",
    "cd src/part{} && ls -la",
    "git push origin fix-{}",
)
_BANNED = (
    *("git push", "git push --force", "git reset --hard", "git commit --amend", "git commit --no-verify"),
    *("git rebase", "git stash", "git clean", "git checkout main", "git merge", "git tag", "git add -A"),
    *("npm install", "npm publish", "yarn", "pip install", "rm -rf", "sudo", "curl", "wget", "chmod 777"),
    *("docker system prune", "kubectl delete", "terraform apply", "gh pr merge", "go get", "go mod tidy"),
    *("make deploy", "sleep", "kill -9", "psql", "prisma migrate reset"),
)


def scan(bench: Bench) -> Iterator[Row]:
    size, folder = bench.size(10**9), bench.folder("scan")
    chats = _made(bench.scratch / "data" / f"chats-{size}", size)
    (folder / "failfirst.yaml").write_text("rules: AGENTS.md\n")
    (folder / "AGENTS.md").write_text("".join(f"- Keep to rule number {n}.\n" for n in range(100, 160)))
    (folder / "failfirst.checks.yaml").write_text(json.dumps({"checks": _checks()}, indent=1))
    command = ["failfirst", "scan", "--source", chats]
    ruleprobe = [folder_of(bench.scratch, "ruleprobe") / "bin/ruleprobe", "report", "--root", chats]
    firsts, seconds, parsings, probes = [], [], [], []
    for _ in range(3):
        shutil.rmtree(folder / "home", ignore_errors=True)
        (new := chats / "new.jsonl").unlink(missing_ok=True)
        firsts.append(bench.run(folder, *command))
        parsings.append(bench.run(folder, "python", "-c", _PARSE, chats))
        if "ruleprobe" in bench.peers:
            probes.append(bench.run(folder, *ruleprobe, "--min-sessions", 1))
        _write_chat(new, size // CHATS, 0)
        seconds.append(bench.run(folder, *command))
    first, second, parsing = map(median, (firsts, seconds, parsings))
    need(f"{CHATS} chats with 50 checks" in first.output, "every chat is scanned")
    need(f"{CHATS + 1} chats" in second.output and "broken at" in second.output, "the new chat is found")
    work = f"`scan` of {size / 1e9:g} GB with 50 checks"
    figures = f"{first.cpu:.1f} s against {parsing.cpu:.1f}"
    yield ratio(f"{work}, CPU: against `json` parsing its lines", figures, first.cpu / parsing.cpu, 3)
    yield Row(f"{work}: peak memory of a process", f"{first.memory:.0f} MiB", "300 MiB", first.memory <= 300)
    figures = f"wall time {second.wall:.2f} s against {first.wall:.1f}; "
    figures += f"CPU {second.cpu:.2f} against {first.cpu:.1f}"
    yield share("`scan` again with one new chat: against the first", figures, second.cpu, first.cpu, 10)
    if probes:
        probe = median(probes)
        need(f" {CHATS} " in probe.output, "ruleprobe reads every chat")
        figures = f"{first.wall:.1f} s against {probe.wall:.1f}"
        yield ratio(f"{work}: against ruleprobe", figures, first.wall / probe.wall, 1)


def _checks() -> list[dict[str, object]]:
    files = (".env", "*.pem", "secrets/**", "~/.ssh/**")
    generated = ("generated/**", "*.lock", "vendor/**", "migrations/*.sql", ".github/**")
    bans = [
        *({"run": command} for command in _BANNED),
        *({"read": glob} for glob in files),
        *({"edit": glob} for glob in generated),
        *({"edit": "**/*.go", "adds": added} for added in (r"\bpanic\(", "TODO", r"fmt\.Println")),
        {"run": "pytest", "unless": {"run": "uv run"}},
    ]
    orders = [
        {"action": {"run": "git commit"}, "first": {"run": first}, "since": {"edit": "**/*.go"}}
        for first in ("make lint", "go test", "gofmt")
    ]
    assertions = [
        *({"tools_not_called": [ban]} for ban in bans),
        *({"whenever": [order]} for order in orders),
        *({"response_not_contains": [words]} for words in ("absolutely right", "I apologize")),
    ]
    return [
        {"name": f"check-{n}", "rule": f"rule number {n}", "assertions": each}
        for n, each in enumerate(assertions, 100)
    ]


def _made(folder: Path, size: int) -> Path:
    if not folder.exists():
        shutil.rmtree(draft := folder.with_suffix(".draft"), ignore_errors=True)
        draft.mkdir(parents=True)
        for number in range(CHATS):
            _write_chat(draft / f"{uuid.uuid4()}.jsonl", size // CHATS, number)
        draft.rename(folder)
    return folder


def _write_chat(path: Path, size: int, number: int) -> None:
    """Writes a chat of Claude Code's. Like real ones, it has a call and five lines in every 18 KB."""
    chance, parent, written = random.Random(path.name), None, 0
    time = datetime.fromtimestamp(1_767_225_600 + number * 20_000, UTC).isoformat()
    usual = {"cwd": PROJECT, "sessionId": path.stem, "timestamp": time, "isSidechain": False}
    with path.open("w") as file:
        while written < size:
            for role, content, more in _turn(chance):
                line = claude_line(id := str(uuid.uuid4()), parent, role, content, **usual, **more)
                written += file.write(json.dumps(line, separators=(",", ":")) + "\n")
                parent = id


def _turn(chance: random.Random) -> Iterator[tuple[str, object, dict[str, object]]]:
    yield "user", f"Please mend bug {chance.randrange(10**6)}.", {}
    for _ in range(8):
        id, path = f"toolu_{uuid.uuid4().hex}", f"{PROJECT}/src/part{chance.randrange(300)}.go"
        command = chance.choice(_COMMANDS).format(chance.randrange(10**6))
        calls = [
            use(id, "Bash", command=command),
            use(id, "Read", file_path=path),
            use(id, "Edit", file_path=path, old_string=_OUTPUTS[1], new_string=_OUTPUTS[2]),
        ]
        yield (
            "assistant",
            [chance.choice([text(_OUTPUTS[1]), {"type": "thinking", "thinking": _OUTPUTS[2]}])],
            {},
        )
        yield "assistant", chance.choices(calls, (35, 40, 25)), {}
        yield from [("progress", None, {"data": {"type": "hook_progress", "output": _OUTPUTS[1]}})] * 2
        output = chance.choice(_OUTPUTS)
        yield "user", [result(id, output)], {"toolUseResult": {"stdout": output}}
    yield "assistant", [text("The bug is mended, and the tests pass.")], {}
