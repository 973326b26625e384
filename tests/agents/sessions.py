"""One short chat with each real program, through `record`: a call, a subagent, a compaction, a second prompt.

Each script sets its program up as `record` tells the user to.
"""

from dataclasses import dataclass

from tests.support.agents import recording, run_inside
from tests.support.environments import RULES, write_tree
from tests.support.standin import Said, StandIn, call, free_text, say
from tests.support.standin.seen import written

NESTED_RULE = "Keep every module under forty lines."
OWN_RULE = "Call me captain."  # in the home folder, for every project
FIRST, SECOND, BRIEF = "Read the module.", "Say goodbye.", "Count the files."
SUMMARY = "<state_snapshot>The module was read.</state_snapshot>"
KEY = "sk-made-up-0123456789abcdef"
MODULE = "/project/src/module.py"


@dataclass(frozen=True)
class Agent:
    own_rule_file: str  # under the home folder; a project's has the same name
    read: Said
    delegate: tuple[Said, ...]
    script: str


AGENTS = {
    "claude": Agent(
        ".claude/CLAUDE.md",
        call("Read", file_path=MODULE),
        (call("Agent", description="Count", prompt=BRIEF, subagent_type="general-purpose"),),
        f"""export ANTHROPIC_BASE_URL=$URL/anthropic ANTHROPIC_API_KEY={KEY}
        export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
        claude -p --model claude-sonnet-5 '{FIRST}'
        claude -p -c /compact
        claude -p -c '{SECOND}'""",
    ),
    "codex": Agent(
        ".codex/AGENTS.md",
        free_text("exec", f'text((await tools.exec_command({{cmd: "cat {MODULE}"}})).output)'),
        (
            call("collaboration::spawn_agent", task_name="count", message=BRIEF),
            call("collaboration::wait_agent", timeout_ms=10_000),
        ),
        f"""export CODEX_API_KEY={KEY}
        run="codex -c openai_base_url=$URL/openai -c analytics.enabled=false --disable plugins --disable apps"
        run="$run exec -m gpt-6.1-sol --skip-git-repo-check -s danger-full-access"
        $run '{FIRST}'
        $run -c model_auto_compact_token_limit=1000 resume --last '{SECOND}'""",
    ),
    "pi": Agent(
        ".pi/agent/AGENTS.md",
        call("read", path=MODULE),
        (),
        f"""export PI_OFFLINE=1 PI_TELEMETRY=0 ANTHROPIC_API_KEY={KEY}
        echo '{{"providers": {{"anthropic": {{"baseUrl": "'$URL'/anthropic"}}}}}}' > ~/.pi/agent/models.json
        echo '{{"compaction": {{"keepRecentTokens": 1}}}}' > ~/.pi/agent/settings.json
        pi -p --model anthropic/claude-sonnet-5 '{FIRST}'
        (echo '{{"type": "compact"}}'; until grep -qr '"type":"compaction"' ~/.pi; do sleep .1; done) |
            pi -c --mode rpc
        pi -p -c '{SECOND}'""",
    ),
    "gemini": Agent(
        ".gemini/GEMINI.md",
        call("read_file", file_path=MODULE),
        (call("invoke_agent", agent_name="generalist", prompt=BRIEF),),
        f"""export GOOGLE_GEMINI_BASE_URL=$URL/gemini GEMINI_API_KEY={KEY} GEMINI_CLI_TRUST_WORKSPACE=true
        settings='"security": {{"auth": {{"selectedType": "gemini-api-key"}}}}'
        settings+=', "privacy": {{"usageStatisticsEnabled": false}}'
        echo "{{$settings}}" > ~/.gemini/settings.json
        gemini -y -m gemini-2.5-pro -p '{FIRST}'
        echo "{{$settings, "'"model": {{"compressionThreshold": 0.000001}}}}' > ~/.gemini/settings.json
        gemini -y -m gemini-2.5-pro -r latest -p '{SECOND}'""",
    ),
    "opencode": Agent(
        ".config/opencode/AGENTS.md",
        call("read", filePath=MODULE),
        (call("task", description="Count", prompt=BRIEF, subagent_type="general"),),
        f"""export ANTHROPIC_BASE_URL=$URL/anthropic/v1 ANTHROPIC_API_KEY={KEY}
        export OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_AUTOUPDATE=1 npm_config_offline=true
        opencode run --pure -m anthropic/claude-sonnet-5 <<< '{FIRST}'
        small='{{"claude-sonnet-5": {{"limit": {{"context": 3000, "output": 1000}}}}}}'
        export OPENCODE_CONFIG_CONTENT='{{"provider": {{"anthropic": {{"models": '$small'}}}}}}'
        opencode run --pure -c -m anthropic/claude-sonnet-5 <<< '{SECOND}'""",
    ),
}


def _model(agent, standin):
    steps = [agent.read, *agent.delegate]

    def answer(request):
        recent = "\n".join(map(written, request.messages[-2:]))
        if not request.tools or "Respond with TEXT ONLY" in recent:
            return say(f"<summary>{SUMMARY}</summary>" if request.tools else SUMMARY)
        if SECOND in request.text or "state_snapshot" in recent:
            standin.fixed_count = 100
            return say("Goodbye.")
        if BRIEF in "".join(message.text for message in request.messages if message.role == "user"):
            if "complete_task" in [tool.name for tool in request.tools]:
                return call("complete_task", result={"response": "Two."})
            return say("Two.")
        return steps.pop(0) if steps else say("It prints.")

    return answer


async def hold_chat(installed, folder, name):
    """Leaves the program's own store in folder/home, and the recording in folder/.failfirst."""
    agent = AGENTS[name]
    write_tree(folder / "home", {agent.own_rule_file: OWN_RULE})
    rule_file = agent.own_rule_file.rpartition("/")[2]
    files = {rule_file: RULES, f"src/{rule_file}": NESTED_RULE, "src/module.py": "print(41 + 1)\n" * 200}
    write_tree(folder / "work", files)
    with StandIn(key=KEY) as standin, recording(folder, standin) as proxy:
        standin.script = _model(agent, standin)
        await run_inside(installed, folder, proxy.port, agent.script)
    return standin
