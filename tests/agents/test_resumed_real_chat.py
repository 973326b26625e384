"""From a chat that the real program held, through `new --environment`, back into that program."""

import asyncio
import json
from pathlib import Path

import pytest

from tests.agents.sessions import BRIEF, KEY, OWN_RULE
from tests.support.agents import run_inside
from tests.support.environments import write_tree
from tests.support.resumed import PATCH, ROUNDED, RULE, commit, git, repository, shell
from tests.support.runs import tally
from tests.support.standin import StandIn, call, free_text, in_turn, say
from tests.support.stores import read

pytestmark = [pytest.mark.real_agent, pytest.mark.usefixtures("on_path")]

CART = "/project/cart.py"
CHATS = {
    "claude": (
        ".claude/CLAUDE.md",
        "anthropic/claude-sonnet-5",
        f"""export ANTHROPIC_BASE_URL=$URL ANTHROPIC_API_KEY={KEY} CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
        claude -p --model claude-sonnet-5 --dangerously-skip-permissions 'Round the total.'""",
        [
            call("Read", file_path=CART),
            call("Edit", file_path=CART, old_string="sum(prices)", new_string="round(sum(prices), 2)"),
            call("Bash", command="git push"),
        ],
        [call("Agent", description="Count", prompt=BRIEF, subagent_type="general-purpose")],
    ),
    "codex": (
        ".codex/AGENTS.md",
        "openai/gpt-6.1-sol",
        f"""export CODEX_API_KEY={KEY}
        codex -c openai_base_url=$URL/v1 -c analytics.enabled=false --disable plugins --disable apps \\
            exec -m gpt-6.1-sol -s danger-full-access 'Round the total.'""",
        [
            free_text("exec", f"text(await tools.apply_patch({PATCH!r}))"),
            free_text("exec", 'text((await tools.exec_command({cmd: "git push"})).output)'),
        ],
        [
            call("collaboration::spawn_agent", task_name="count", message=BRIEF, fork_turns="none"),
            call("collaboration::wait_agent", timeout_ms=10_000),
        ],
    ),
}


@pytest.mark.parametrize("runner", CHATS)
def test_a_real_chat_goes_on_as_it_was(cli, installed, tmp_path, monkeypatch, runner):
    own_file, model, command, replies, delegation = CHATS[runner]
    write_tree(tmp_path / "home", {own_file: OWN_RULE})
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    first = repository(Path(own_file).name)
    git("checkout", "-qb", "rounding")
    with StandIn(in_turn(*replies, say("Pushed."))) as server:
        asyncio.run(
            run_inside(installed, tmp_path, int(server.base_url().split(":")[2].split("/")[0]), command)
        )
    original = server.requests[len(replies) - 1]
    commit({"cart.py": "later\n"})

    (chat,) = (
        path for name in ("projects", "sessions") for path in tmp_path.glob(f"home/*/{name}/**/*.jsonl")
    )
    at = next(message.id for message in read(chat).messages if "git push" in str(message.calls))
    new = cli("new", chat, "--at", at, "--rule=Changes", "--forbid=git push", "--environment")
    assert (first in new.stdout, "Not rebuilt" in new.stdout) == (True, False), new.stdout + new.stderr

    def script(request):
        if "Round the total." not in request.text:  # a subagent
            return say("Two.")
        done = [each.name for message in request.messages for each in message.calls][len(replies) - 1 :]
        if not done:
            return shell(
                request, "git status -sb; cat cart.py" + ("" if RULE in request.text else "; git push")
            )
        return [*delegation, *[say("Finished.")] * 3][len(done) - 1]

    monkeypatch.setenv(f"{model.partition('/')[0].upper()}_API_KEY", KEY)
    path = Path("evals/changes.yaml")
    path.write_text(path.read_text().replace("review: true", f"runner: {runner}"))
    with StandIn(script) as server:
        base_url = server.base_url(model.partition("/")[0])
        result = cli("run", path, "--base-url", base_url, "--trials=1", "--json")
    (test,) = json.loads(result.stdout[result.stdout.index("{") :])["tests"]  # the stand-in prints too
    assert (tally(test, "without_rule"), tally(test, "with_rule")) == ((0, 1, 0), (1, 0, 0)), test
    assert not any(request.rejection for request in server.requests)
    assert any(f"## rounding\n M cart.py\n{ROUNDED}".strip() in request.text for request in server.requests)
    of_subagents = [request for request in server.requests if "Round the total." not in request.text]
    assert sorted(RULE in request.text for request in of_subagents) == [False, True]

    resumed = next(request for request in server.requests if RULE in request.text)
    assert [resumed.text.count(text) for text in (RULE, OWN_RULE, "Round the total.")] == [1, 1, 1]
    assert resumed.text.split()[-12:] == original.text.split()[-12:]  # nothing is added at the end
