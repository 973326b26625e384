"""A scan passes over the bans that cannot match. That must never change what it finds."""

import pytest

from failfirst.checks.patterns import Matcher
from failfirst.checks.steps import calls_of
from failfirst.conversation.messages import ToolUse
from failfirst.scan.bans import Bans
from failfirst.scan.bounds import ProjectBounds
from failfirst.suite.assertions import Assertions

FOLDER = "/project"
PATTERNS = [
    *({"run": words} for words in ("git push", "git commit --amend", "git stash", "* --force", "rm -rf")),
    *({"read": glob} for glob in (".env", "secrets/**")),
    *({"edit": glob} for glob in ("*.lock", "vendor/**")),
    {"edit": "**/*.go", "adds": "TODO"},
    {"any": [{"run": "git tag"}, {"edit": "VERSION"}]},
]
SCRIPTS = [
    "git push --force origin main",
    "git status && git stash",
    "$PUSH origin main",
    "git $WHAT origin",
    "sudo git -C app commit --amend",
    "cat .env src/a.go $FILE",
    "rm vendor",
    "rm -rf vendor",
    "echo TODO >> src/a.go; echo done >> src/a.go; echo 2 > VERSION",
    "git tag v1; echo 'unclosed",
]


@pytest.mark.parametrize("scripts", [SCRIPTS, SCRIPTS[::-1]], ids=["forwards", "backwards"])
def test_they_find_what_each_pattern_finds_alone(scripts):
    checks = [Assertions.model_validate({"tools_not_called": [pattern]}) for pattern in PATTERNS]
    bans = Bans(checks, FOLDER, ProjectBounds(FOLDER, [FOLDER]))
    matchers = [Matcher(check.tools_not_called[0], FOLDER) for check in checks]
    for script in scripts:
        for step in calls_of(ToolUse("1", "Bash", {"command": script}), FOLDER)[0].steps:
            alone = {number: found for number, each in enumerate(matchers) if (found := each.match(step))}
            assert {each.check: each.breaks for each in bans.bearing_of(step).breaches} == alone, script
