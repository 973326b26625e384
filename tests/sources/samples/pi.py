from tests.sources.samples.sample import PNG, PROMPT, SCHEMA, Sample
from tests.support.stores import text, write_lines

IMAGE = {"type": "image", "mimeType": "image/png", "data": PNG}
COMPACTED = (
    "The conversation history before this point was compacted into the following summary:"
    "\n\n<summary>\nFixed.\n</summary>"
)


def message(role, *content, **more):
    return {"type": "message", "message": {"role": role, "content": list(content), **more}}


def reply(*content, **more):
    return message("assistant", *content, model="pi-test", **more)


def call(id, name, **arguments):
    return {"type": "toolCall", "id": id, "name": name, "arguments": arguments}


def write_tree(folder):
    tools = [{"name": name, "description": "", "parameters": SCHEMA} for name in ("bash", "read", "write")]
    thinking = {"type": "thinking", "thinking": "Look first."}
    entries = {
        "s1": message("system", sections={"preamble": "Be careful."}, toolsAdded=tools),
        "n1": {"type": "model_change", "modelId": "pi-test"},
        "u1": message("user", text(PROMPT), IMAGE),
        "a1": reply(thinking, call("c1|fc_1", "read", path="chart.png"), call("c2", "bash", command="make")),
        "r1": message("toolResult", IMAGE, toolCallId="c1|fc_1"),
        "r2": message("toolResult", text("A long log."), toolCallId="c2", isError=True),
        "e1": reply(text("Half a"), stopReason="aborted"),
        "a2": reply(text("Found it.")),
        "x1": message("user", text("Delete the cart.")),
        "b1": {"type": "branch_summary", "summary": "A dead end.", "parentId": "a2"},
        "n2": {"type": "context_edit", "targetId": "r2", "replacement": {"content": [text("Exit code 2")]}},
        "k1": message("bashExecution", command="make", output="No rule.", exitCode=2),
        "n3": message("bashExecution", command="env", output="", excludeFromContext=True),
        "s2": message("system", toolsRemoved=[{"name": "write"}]),
        "u2": message("user", text("Round half up.")),
        "a3": reply(text("Done.")),
        "z1": {"type": "compaction", "summary": "Fixed.", "firstKeptEntryId": "u2"},
        "k2": {"type": "custom_message", "customType": "hint", "content": "Tests are slow."},
        "a4": reply(text("It passes.")),
        "n4": {"type": "label", "targetId": "u2", "label": "good"},
    }
    lines, parent = [{"type": "session", "version": 3, "id": "p1", "cwd": "/shop"}], None
    for id, entry in entries.items():
        lines.append({"id": id, "parentId": parent, **entry})
        parent = id
    return write_lines(folder / "p1.jsonl", lines)


def write_version_1(folder):
    lines = [
        {"type": "session", "id": "p1", "cwd": "/shop"},
        message("user", text(PROMPT)),
        reply(call("c1", "bash", command="make")),
        message("toolResult", text("Built."), toolCallId="c1"),
        {"type": "thinking_level_change", "thinkingLevel": "high"},
        reply(text("Done.")),
        {"type": "compaction", "summary": "Fixed.", "firstKeptEntryIndex": 5},
        message("bashExecution", command="make test", output="", cancelled=True),
        reply(text("It was stopped.")),
    ]
    return write_lines(folder / "p1.jsonl", lines)


SAMPLES = {
    "tree": Sample(
        write_tree,
        [
            "u1 user: Fix the totals. | [image]",
            "a1 assistant: (thinks Look first.) | c1|fc_1 = read(path=chart.png) | c2 = bash(command=make)",
            "r1 user: c1|fc_1 gave [image]",
            "r2 user: c2 failed Exit code 2",
            "a2 assistant: Found it.",
            "b1 user meta: The following is a summary of a branch that this conversation came back from:"
            "\n\n<summary>\nA dead end.</summary>",
            "k1 user meta: Ran `make`\n```\nNo rule.\n```\n\nCommand exited with code 2",
            "u2 user: Round half up.",
            "a3 assistant: Done.",
            f"z1 user meta compaction keeps 2: {COMPACTED}",
            "k2 user meta: Tests are slow.",
            "a4 assistant: It passes.",
        ],
        model="pi-test",
        system="Be careful.",
        tools=("bash", "read"),
        warnings=("--end e1", "--end x1", "crosses a compaction"),
    ),
    "version-1": Sample(
        write_version_1,
        [
            "2 user: Fix the totals.",
            "3 assistant: c1 = bash(command=make)",
            "4 user: c1 gave Built.",
            "6 assistant: Done.",
            f"7 user meta compaction keeps 1: {COMPACTED}",
            "8 user meta: Ran `make test`\n(no output)\n\n(command cancelled)",
            "9 assistant: It was stopped.",
        ],
        model="pi-test",
        warnings=("crosses a compaction",),
    ),
}
