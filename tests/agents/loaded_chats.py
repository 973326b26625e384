"""A chat with each real program, in a project that has every kind of rule file."""

from tests.agents.sessions import KEY
from tests.support.agents import recording, run_inside
from tests.support.environments import write_tree
from tests.support.standin import StandIn, call, free_text, say

FIRST, SECOND = "Read the module.", "Commit it."
MODULE = "/project/src/module.py"
SKILL = "---\nname: release\ndescription: Cuts a release.\n---\n\nTag every release.\n"
PROJECT = (
    "# Shop\n\n- Leave pushing to me.\n\n<!-- Hidden in a comment. -->\n\n- Be brief. <!-- Inline. -->\n\n"
    "```\n<!-- In code. -->\n@docs/code.md\n```\n\nSee @docs/git.md for git, but not `@docs/code.md`.\n"
)
FILES = {
    "src/module.py": "print(41 + 1)\n",
    "docs/git.md": "- Sign your commits.\n\n@./deep.md\n",
    "docs/deep.md": "- Rebase first.\n",
    "docs/code.md": "- Never imported.\n",
    "CLAUDE.md": PROJECT,
    ".claude/CLAUDE.md": "- Use tabs.\n",
    "CLAUDE.local.md": "- Use my database.\n",
    ".claude/rules/always.md": "---\ndescription: Style\n---\n\n- Name things well.\n",
    ".claude/rules/python.md": '---\npaths:\n  - "src/**/*.py"\n---\n\n- Annotate types.\n',
    ".claude/rules/go.md": '---\npaths: "**/*.go"\n---\n\n- Run gofmt.\n',
    ".claude/skills/release/SKILL.md": SKILL,
    ".agents/skills/release/SKILL.md": SKILL,
    "src/CLAUDE.md": "- Keep modules small.\n\n@notes.md\n",
    "src/notes.md": "- Mind the notes.\n",
    "web/CLAUDE.md": "- Use React.\n",
    "AGENTS.md": PROJECT.replace("Shop", "Agents"),
    "src/AGENTS.md": "- Keep packages small.\n",
    "GEMINI.md": PROJECT.replace("Shop", "Gemini"),
    "src/GEMINI.md": "- Keep files small.\n",
    ".cursorrules": "- Only for Cursor.\n",
}
HOME = dict.fromkeys(
    (
        ".claude/CLAUDE.md",
        ".codex/AGENTS.md",
        ".pi/agent/AGENTS.md",
        ".gemini/GEMINI.md",
        ".config/opencode/AGENTS.md",
    ),
    "- Call me captain.\n",
) | {".claude/rules/mine.md": "- Answer in English.\n"}
STEPS = {
    "claude": [call("Read", file_path=MODULE), call("Skill", skill="release")],
    "codex": [free_text("exec", f'text((await tools.exec_command({{cmd: "cat {MODULE}"}})).output)')],
    "pi": [call("read", path=MODULE)],
    "gemini": [call("read_file", file_path=MODULE)],
    "opencode": [call("read", filePath=MODULE)],
}
SCRIPTS = {
    "claude": f"""export ANTHROPIC_BASE_URL=$URL/anthropic ANTHROPIC_API_KEY={KEY}
        export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
        claude -p --model claude-sonnet-5 --allowedTools=Skill '{FIRST}'""",
    "codex": f"""export CODEX_API_KEY={KEY}
        run="codex -c openai_base_url=$URL/openai -c analytics.enabled=false --disable plugins --disable apps"
        run="$run -c model_reasoning_effort=high"
        $run exec -m gpt-6.1-sol --skip-git-repo-check -s danger-full-access '{FIRST} $release'""",
    "pi": f"""export PI_OFFLINE=1 PI_TELEMETRY=0 ANTHROPIC_API_KEY={KEY}
        echo '{{"providers": {{"anthropic": {{"baseUrl": "'$URL'/anthropic"}}}}}}' > ~/.pi/agent/models.json
        pi -p --model anthropic/claude-sonnet-5 '{FIRST}'""",
    "gemini": f"""export GOOGLE_GEMINI_BASE_URL=$URL/gemini GEMINI_API_KEY={KEY}
        export GEMINI_CLI_TRUST_WORKSPACE=true
        settings='"security": {{"auth": {{"selectedType": "gemini-api-key"}}}}'
        echo "{{$settings, "'"privacy": {{"usageStatisticsEnabled": false}}}}' > ~/.gemini/settings.json
        gemini -y -m gemini-2.5-pro -p '{FIRST}'""",
    "opencode": f"""export ANTHROPIC_BASE_URL=$URL/anthropic/v1 ANTHROPIC_API_KEY={KEY}
        export OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_AUTOUPDATE=1 npm_config_offline=true
        opencode run --pure -m anthropic/claude-sonnet-5 <<< '{FIRST}'""",
}
# What to run next, for a chat that goes on after a compaction.
COMPACTING = {
    "claude": f"claude -p -c /compact; claude -p -c --model claude-sonnet-5 '{SECOND}'",
    "codex": "$run -c model_auto_compact_token_limit=1000 exec -m gpt-6.1-sol --skip-git-repo-check"
    f" resume --last '{SECOND}'",
}


async def hold_chat(installed, folder, name, files=FILES, then=""):
    """Returns the requests that offered tools. The project is folder/work, and the home folder/home."""
    write_tree(folder / "home", HOME)
    write_tree(folder / "work", files)
    steps = list(STEPS[name])

    def answer(request):
        return steps.pop(0) if steps and request.tools else say("It prints.")

    with StandIn(answer, key=KEY) as standin, recording(folder, standin) as proxy:
        await run_inside(installed, folder, proxy.port, f"{SCRIPTS[name]}\n{then}")
    return [request for request in standin.requests if request.tools]
