from failfirst.conversation.normal import NO_RESULT
from tests.sources.samples.sample import PROMPT, Sample
from tests.support.stores import text, write_lines


def line(role, *content):
    return {"role": role, "message": {"content": list(content)}}


def call(name, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


def write(folder):
    lines = [
        line("user", text(f"<user_query>\n{PROMPT}\n</user_query>")),
        line(
            "assistant", text("Looking.\n\n[REDACTED]"), call("Read", path="a"), call("Shell", command="make")
        ),
        line("assistant", text("[REDACTED]"), call("Task", prompt="Find it.")),
        line("assistant", text("[REDACTED]")),
        line("assistant", text("Done.")),
        {"type": "turn_ended", "status": "success"},
    ]
    subagent = [
        line("user", text("Find it.")),
        line("assistant", call("Grep", pattern="round")),
        line("assistant", text("In cart.py.")),
    ]
    write_lines(folder / "k1/subagents/k2.jsonl", subagent)
    return write_lines(folder / "k1/k1.jsonl", lines)


SUBAGENT = [
    "1 user: Find it.",
    "2 assistant: call_2_1 = Grep(pattern=round)",
    f"2:results user: call_2_1 gave {NO_RESULT}",
    "3 assistant: In cart.py.",
]
SAMPLES = {
    "current": Sample(
        write,
        [
            "1 user: <user_query>\nFix the totals.\n</user_query>",
            "2 assistant: Looking. | call_2_2 = Read(path=a) | call_2_3 = Shell(command=make)",
            f"2:results user: call_2_2 gave {NO_RESULT} | call_2_3 gave {NO_RESULT}",
            "3 assistant: call_3_2 = Task(prompt=Find it.)",
            f"3:results user: call_3_2 gave {NO_RESULT}",
            "5 assistant: Done.",
        ],
        warnings=("does not record what its tools returned",),
        threads=(("k2", SUBAGENT),),
    )
}
