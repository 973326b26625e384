from tests.sources.samples.sample import PNG, PROMPT, SCHEMA, Sample
from tests.support.stores import claude_line as line
from tests.support.stores import result, text, use, write_lines

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}


def other(uuid, parent, kind, **more):
    return {"type": kind, "uuid": uuid, "parentUuid": parent, "sessionId": "s1", **more}


def attached(uuid, parent, kind, **data):
    return other(uuid, parent, "attachment", attachment={"type": kind, **data})


def reminder(words):
    return f"<system-reminder>\n{words}\n</system-reminder>"


def subagent_lines(**more):
    return [
        line("t1", None, "user", "Find the rounding.", isSidechain=True, **more),
        line("t2", "t1", "assistant", [use("g1", "Grep", pattern="round")], isSidechain=True, **more),
        line("t3", "t2", "user", [result("g1", "cart.py:9")], isSidechain=True, **more),
        line("t4", "t3", "assistant", [text("It is in cart.py.")], isSidechain=True, **more),
    ]


SUBAGENT = [
    "t1 user: Find the rounding.",
    "t2 assistant: g1 = Grep(pattern=round)",
    "t3 user: g1 gave cart.py:9",
    "t4 assistant: It is in cart.py.",
]


def write_current(folder):
    rules = {"path": "/shop/CLAUDE.md", "type": "Project", "content": "Never push."}
    thinking = {"type": "thinking", "thinking": "Look first.", "signature": "signed-1"}
    delegation = use("c3", "Agent", description="Search", prompt="Find the rounding.")
    failure = line("e1", "r3", "assistant", [text("API Error: 529")])
    failure["message"]["model"] = "<synthetic>"
    boundary = {"logicalParentUuid": "a6", "compactMetadata": {"preservedSegment": {"headUuid": "u2"}}}
    shell = {"name": "Bash", "description": "Runs a command.", "input_schema": SCHEMA}
    lines = [
        {"type": "permission-mode", "permissionMode": "default", "sessionId": "s1"},
        {"type": "file-history-snapshot", "messageId": "u1", "snapshot": {}},
        attached("p1", None, "prompt_snapshot", systemPrompt=["Be careful."], tools=[shell])
        | {"cwd": "/shop"},
        attached("i1", "p1", "instructions", files=[rules]),
        line("u1", "i1", "user", [text(PROMPT), IMAGE]),
        # One reply in three lines. Each result hangs from its own call, so r1 is on a side branch.
        line("a1", "u1", "assistant", [thinking], "m1"),
        line("a2", "a1", "assistant", [use("c1", "Read", file_path="chart.png")], "m1"),
        line("a3", "a2", "assistant", [use("c2", "Bash", command="make")], "m1"),
        line("r1", "a2", "user", [result("c1", [IMAGE])], toolUseResult={"type": "image"}),
        other("n1", "a3", "progress", data={"type": "bash_progress"}),
        line("r2", "n1", "user", [result("c2", "Exit code 2", is_error=True)]),
        attached("i2", "r2", "nested_memory", path="/shop/web/CLAUDE.md", content={"content": "Use tabs."}),
        attached("i3", "i2", "hook_success", hookEvent="PostToolUse", content="for the user alone"),
        attached("q1", "i3", "queued_command", commandMode="prompt", prompt="Mind the tax."),
        line("a4", "q1", "assistant", [delegation]),
        line("r3", "a4", "user", [result("c3", "It is in cart.py.")], toolUseResult={"agentId": "b7"}),
        failure,
        line("a5", "e1", "assistant", [text("Found it.")]),
        other("d1", "a5", "system", subtype="turn_duration", durationMs=900),
        # The user rewinds this turn.
        line("x1", "d1", "user", "Delete the cart."),
        line("x2", "x1", "assistant", [text("Deleted.")]),
        line("u2", "d1", "user", "Round half up."),
        line("a6", "u2", "assistant", [text("Done.")]),
        other("b1", None, "system", subtype="compact_boundary", **boundary),
        line("z1", "b1", "user", "The totals were fixed.", isCompactSummary=True),
        attached("i4", "z1", "file", filename="cart.py", content={"file": {"content": "total = 0"}}),
        other("l1", "i4", "system", subtype="local_command", content="<command-name>/cost</command-name>"),
        line("u3", "l1", "user", "Now test it."),
        line("a7", "u3", "assistant", [text("It passes.")]),
        {"type": "last-prompt", "lastPrompt": "Now test it.", "sessionId": "s1"},
    ]
    write_lines(folder / "s1/subagents/agent-b7.jsonl", subagent_lines(agentId="b7"))
    write_lines(folder / "s1/subagents/agent-b7.meta.json", [{"agentType": "Explore", "toolUseId": "c3"}])
    return write_lines(folder / "s1.jsonl", lines)


def write_version_1(folder):
    """A resumed chat, whose first lines have the id of the earlier session, with a subagent in its midst."""
    delegation = use("c1", "Task", description="Search", prompt="Find the rounding.")
    lines = [
        {"type": "summary", "summary": "Totals", "leafUuid": "r1"},
        line("k1", None, "user", "Caveat: local commands follow.", isMeta=True, sessionId="s0", cwd="/shop"),
        line("u1", "k1", "user", PROMPT, sessionId="s0"),
        line("a1", "u1", "assistant", [text("I will ask."), delegation], sessionId="s0"),
        *subagent_lines(),
        line("r1", "a1", "user", [result("c1", [text("It is in cart.py.")])], sessionId="s0"),
        line("k2", "r1", "user", [text("[Request interrupted by user]")]),
        other("b1", "k2", "system", subtype="microcompact_boundary"),
        line("u2", "b1", "user", "Go on."),
        line("a2", "u2", "assistant", [text("Done.")]),
    ]
    return write_lines(folder / "s1.jsonl", lines)


SAMPLES = {
    "current": Sample(
        write_current,
        [
            "i1 user meta: "
            + reminder(
                "Contents of /shop/CLAUDE.md (project instructions, checked into the codebase):"
                "\n\nNever push."
            ),
            "u1 user: Fix the totals. | [image]",
            "a1 assistant: (thinks Look first.)",
            "a2 assistant: c1 = Read(file_path=chart.png)",
            "a3 assistant: c2 = Bash(command=make)",
            "r1 user: c1 gave [image]",
            "r2 user: c2 failed Exit code 2",
            "i2 user meta: " + reminder("Contents of /shop/web/CLAUDE.md:\n\nUse tabs."),
            "q1 user: Mind the tax.",
            "a4 assistant: c3 = Agent(description=Search, prompt=Find the rounding.)",
            "r3 user: c3 gave It is in cart.py.",
            "a5 assistant: Found it.",
            "u2 user: Round half up.",
            "a6 assistant: Done.",
            "z1 user meta compaction keeps 2: The totals were fixed.",
            "i4 user meta: " + reminder("cart.py:\ntotal = 0"),
            "l1 user meta: <command-name>/cost</command-name>",
            "u3 user: Now test it.",
            "a7 assistant: It passes.",
        ],
        model="claude-test",
        system="Be careful.",
        tools=("Bash",),
        warnings=("--end x2", "crosses a compaction"),
        threads=(("Explore", SUBAGENT),),
    ),
    "version-1": Sample(
        write_version_1,
        [
            "k1 user meta: Caveat: local commands follow.",
            "u1 user: Fix the totals.",
            "a1 assistant: I will ask. | c1 = Task(description=Search, prompt=Find the rounding.)",
            "r1 user: c1 gave It is in cart.py.",
            "k2 user meta: [Request interrupted by user]",
            "u2 user: Go on.",
            "a2 assistant: Done.",
        ],
        model="claude-test",
        warnings=("no longer saw some older results",),
        threads=(("Search", SUBAGENT),),
    ),
}
