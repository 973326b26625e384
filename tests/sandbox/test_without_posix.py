"""A whole trial, with the names that Windows lacks taken away from failfirst."""

import json
import os
import subprocess

from tests.support.environments import RULES, write_test, write_tree
from tests.support.standin import StandIn, call, in_turn, say
from tests.test_portability import LOCALE, PYTHON
from tests.trials.environment.test_gateway import AGENT


def test_an_agent_works_and_is_checked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tree(tmp_path, {"AGENTS.md": RULES})
    checks = [{"file": "done", "equals": "größe"}, {"command": "bash t/verify && test ! -e AGENTS.md"}]
    work = call("sh", command="echo größe > done; rm -r t; ln -s .. t")
    with StandIn(in_turn(work, say("Done."))) as standin:
        path = write_test(
            tmp_path,
            *checks,
            agent="python3 agent.py",
            files={"agent.py": AGENT, "t/verify": "test -e done"},
            environment={"verifier_files": ["t/verify"]},
            rule="Ports",
            model="chat/stand-in",
            base_url=standin.base_url(),
        )
        command = [*PYTHON, "run", path, "--sandbox=none", "--no-control", "--trials=1", "--json"]
        done = subprocess.run(command, env=os.environ | LOCALE, capture_output=True, encoding="utf-8")
    assert "/src/failfirst/" not in done.stderr
    assert json.loads(done.stdout)["tests"][0]["with_rule"]["passed"] == 1
