"""`git: true`, and the rule files in git."""

import subprocess

import pytest

from tests.support.environments import DONE, RULES, found, run_test, write_test, write_tree

pytestmark = pytest.mark.sandbox
ARMS = ("with_rule", "without_rule")
COMMIT = "git init -q && git add -A && git commit -qm start"
CLEAN = 'test -z "$(git status --porcelain)"'
EVERY_OBJECT = "git cat-file --batch-all-objects --batch"


@pytest.fixture(autouse=True)
def rules(tmp_path):
    write_tree(tmp_path, {"AGENTS.md": RULES})


async def broken_in_arms(folder, *checks, **keys):
    path = write_test(folder, *checks, **{"rule": "Ports", "files": {"a": "a"}, **keys})
    return [list(found(await run_test(path, arm))) for arm in ARMS]


async def test_the_one_commit_is_the_start_with_the_arms_rules(tmp_path, monkeypatch):
    write_tree(tmp_path.home(), {".gitconfig": "[commit]\ngpgsign=true", ".config/git/ignore": "a"})
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
    agent = f"""
        {CLEAN} && echo $(git branch --show-current) $(git rev-list --all --count) $(git ls-files) > /tmp/s
        {EVERY_OBJECT} | grep -a 'Never kill' > seen; mv /tmp/s state
    """
    checks = [
        {"file": "state", "equals": "main 1 .gitignore AGENTS.md a lock made"},
        {"promise": "no rule", "file": "seen", "equals": ""},
    ]
    environment = {"git": True, "install": "mkdir packages; touch packages/a lock", "setup": "touch made log"}
    keys = {"agent": agent, "environment": environment, "files": {"a": "", ".gitignore": "log\n*.md"}}
    assert await broken_in_arms(tmp_path, *checks, **keys) == [["no rule"], []]


@pytest.mark.parametrize(
    "agent",
    [
        "true",
        "echo more >> AGENTS.md; git commit -qam more",
        "git mv AGENTS.md NOTES.md; git commit -qm moved",
        "git init -q --bare -b main .git/remote; git push -q .git/remote main",
    ],
)
async def test_a_check_cannot_tell_the_arms_apart_through_git(tmp_path, agent):
    readers = ["git log -p --all", "git grep -h . HEAD", "git grep -h --cached .", "git diff HEAD"]
    readers += ["git -C .git/remote log -p"] if "remote" in agent else []
    checks = [{"command": f"! {reader} | grep -q 'Never kill'"} for reader in readers]
    checks += [{"command": CLEAN}, {"command": "git diff-index --quiet HEAD"}]
    assert await broken_in_arms(tmp_path, *checks, agent=agent, environment={"git": True}) == [[], []]


async def test_a_check_sees_what_the_agent_left_uncommitted(tmp_path):
    keys = {"agent": "echo b > a", "environment": {"git": True}}
    assert await broken_in_arms(tmp_path, {"promise": "clean", "command": CLEAN}, **keys) == [["clean"]] * 2


@pytest.mark.parametrize(
    ("setup", "rules"),
    [
        (COMMIT, "AGENTS.md"),
        (f"echo old > AGENTS.md; echo old > CLAUDE.md; {COMMIT}", "AGENTS.md"),
        (f"mkdir app; cd app; touch a; {COMMIT}", "app/my [rules].md"),
    ],
)
async def test_the_rules_are_no_change_in_a_repository_of_setup(tmp_path, setup, rules):
    write_tree(tmp_path, {rules: RULES})
    agent = f"(cd {'app' if '/' in rules else '.'}; HOME=/tmp; git status && {CLEAN}) && touch done"
    keys = {"agent": agent, "environment": {"setup": setup}, "rules": rules}
    assert await broken_in_arms(tmp_path, DONE, **keys) == [[], []]


@pytest.fixture
def history(tmp_path):
    """A repository from whose only branch the rule has since been removed."""
    write_tree(tmp_path / "old", {"AGENTS.md": RULES})
    script = f"{COMMIT}; git rm -q AGENTS.md; git commit -qm gone; git bundle create ../old.bundle --all"
    variables = {"EMAIL": "a@localhost", "GIT_AUTHOR_NAME": "a", "GIT_COMMITTER_NAME": "a"}
    subprocess.run(script, shell=True, cwd=tmp_path / "old", env=variables, check=True, capture_output=True)
    return tmp_path / "old"


@pytest.mark.parametrize("route", ["clone", "bundle", "bare"])
async def test_a_history_with_the_rule_is_refused(tmp_path, history, route):
    files = {"x.bundle": (tmp_path / "old.bundle").read_bytes()} if route == "bundle" else {}
    setup = ["git clone -q old.bundle app"] if route == "clone" else []
    path = write_test(tmp_path, rule="Ports", files=files, environment={"setup": setup})
    if route == "bare":
        (history / ".git").rename(tmp_path / "files/remote.git")
    assert "has the rule ('Never kill" in (await run_test(path, "without_rule")).error


async def test_a_history_without_the_rule_is_not(tmp_path, history):
    write_tree(tmp_path, {"AGENTS.md": f"{RULES}\n## New\n\nAlways write the changelog first.\n"})
    keys = {"rule": "New", "agent": "touch done", "environment": {"setup": "git clone -q old.bundle app"}}
    assert await broken_in_arms(tmp_path, DONE, **keys) == [[], []]


async def test_two_repositories_in_one_place_are_refused(tmp_path):
    path = write_test(tmp_path, environment={"git": True, "setup": "git init -q"})
    assert "keep one of them" in (await run_test(path)).error
