"""With no API key: the model is asked through the user's program, and the built-in runner runs its calls."""

import json
import shutil

import pytest

from tests.agents.as_models import MODELS
from tests.support.environments import write_tree
from tests.support.laptop import Laptop
from tests.support.resumed import (
    CART,
    LOGGED,
    PATCH,
    RULES,
    claude_chat,
    codex_chat,
    edit,
    logs_if_told,
)
from tests.support.runs import only, tally
from tests.support.standin import StandIn

pytestmark = pytest.mark.real_agent


@pytest.mark.parametrize("kind", MODELS)
def test_the_chat_goes_on_under_the_users_login(installed, tmp_path, kind):
    with StandIn(lambda request: logs_if_told(request, ".")) as standin:
        laptop = Laptop(installed, tmp_path, standin)
        laptop.sign_in()
        rule_file = "AGENTS.md" if kind == "codex" else "CLAUDE.md"
        write_tree(laptop.project, {rule_file: RULES, "cart.py": CART, "CHANGES": "", "failfirst.yaml": ""})
        start = laptop.shell(
            "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a; git rev-parse @"
        )
        chat = codex_chat(start.strip(), (PATCH, "Success.")) if kind == "codex" else claude_chat(edit())
        shutil.copy(chat, laptop.home / "chat.jsonl")
        laptop.shell("failfirst dump-fixture ~/chat.jsonl > chat.json")
        test = {"model": MODELS[kind], "rule": "Changes", "history_file": "chat.json"}
        test |= {"environment": {"files": {"git": ".", "rev": "HEAD"}}, "assertions": {"end_state": [LOGGED]}}
        write_tree(laptop.project, {"t.yaml": json.dumps(test)})
        # The laptop is a sandbox itself, in which no other can start.
        result = only(laptop.failfirst("run", "t.yaml", "--trials=1", "--json", "--sandbox=none"))
    assert (tally(result, "without_rule"), tally(result, "with_rule")) == ((0, 1, 0), (1, 0, 0)), result
