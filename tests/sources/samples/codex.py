import json

from tests.sources.samples.sample import PNG_URL, PROMPT, Sample
from tests.support.stores import codex_line, write_lines
from tests.support.stores import codex_said as said

RULES = "# AGENTS.md instructions for /shop\n\n<INSTRUCTIONS>\nNever push.\n</INSTRUCTIONS>"
IMAGE = {"type": "input_image", "image_url": PNG_URL}
SEALED = {"encrypted_content": "gAAAA"}


def call(id, name, **arguments):
    return {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(arguments)}


def output(id, content, kind="function_call_output"):
    return {"type": kind, "call_id": id, "output": content}


def event(kind, **more):
    return "event_msg", {"type": kind, **more}


def meta(id, **more):
    return "session_meta", {"id": id, "cwd": "/shop", "base_instructions": {"text": "Be careful."}, **more}


def rollout(path, records, first=1, one_time=False):
    """Writes the records, each a response item or a pair of a type and a payload, with rising ordinals."""
    lines = []
    for ordinal, record in enumerate(records, first):
        kind, payload = record if isinstance(record, tuple) else ("response_item", record)
        lines.append(codex_line(kind, payload, 0 if one_time else ordinal, ordinal=ordinal))
    return write_lines(path, lines)


def write_fork(folder):
    """A subagent that starts with a copy of its parent's history, all of it stamped with one time."""
    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": "019a", "depth": 1}}}
    records = [
        meta("019b", source=spawned, forked_from_id="019a", agent_nickname="Finder"),
        meta("019a"),
        *[said("user", "Go on."), said("assistant", "Yes.")] * 2,
        event("task_started", turn_id="019c"),
        said("user", "Find the rounding."),
        call("g1", "exec_command", cmd="rg round"),
        output("g1", "cart.py:9"),
        said("assistant", "It is in cart.py."),
    ]
    return rollout(folder / "rollout-019b.jsonl", records, one_time=True)


def write_current(folder):
    summary = [{"type": "summary_text", "text": "Look first."}]
    kept = [said("user", PROMPT), {"type": "compaction", **SEALED}]
    records = [
        meta("019a"),
        said("developer", "The sandbox is on."),
        said("user", RULES),
        ("turn_context", {"model": "gpt-test", "effort": "high", "cwd": "/shop"}),
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": PROMPT}, IMAGE]},
        event("user_message", message=PROMPT),
        {"type": "reasoning", "summary": summary, **SEALED},
        call("c1", "view_image", path="chart.png"),
        call("c2", "exec_command", cmd="make"),
        output("c2", "Process exited with code 2"),
        output("c1", [IMAGE]),
        event("token_count", info={"last_token_usage": {"input_tokens": 900}}),
        {"type": "custom_tool_call", "call_id": "c3", "name": "apply_patch", "input": "*** Begin Patch"},
        output("c3", "Success.", "custom_tool_call_output"),
        call("c4", "spawn_agent", message="Find the rounding."),
        output("c4", "019b"),
        said("user", "<subagent_notification>It is in cart.py.</subagent_notification>"),
        said("assistant", "Found it."),
        event("agent_message", message="Found it."),
        said("user", "Delete the cart."),
        said("assistant", "Deleted."),
        event("thread_rolled_back", num_turns=1),
        ("compacted", {"message": "", "replacement_history": kept}),
        ("world_state", {"state": {}}),
        said("user", "Now test it."),
        said("assistant", "It passes."),
    ]
    write_fork(folder)
    return rollout(folder / "rollout-019a.jsonl", records)


def write_paged(folder):
    """A resumed chat, whose file holds only its end. The last turn of the earlier file was reverted."""
    search = {"call_id": "c1", "execution": "client"}
    task = [{"type": "input_text", "text": "Message Type: NEW_TASK"}, {"type": "encrypted_content", **SEALED}]
    earlier = [
        meta("019d"),
        said("user", PROMPT),
        {"type": "tool_search_call", "arguments": {"query": "tax"}, **search},
        {"type": "tool_search_output", "tools": [], **search},
        said("assistant", "No tool knows the tax."),
        said("user", "Delete the cart."),
    ]
    later = [
        meta("019e", history_base={"thread_id": "019d", "end_ordinal_exclusive": 6}),
        {"type": "agent_message", "author": "/root", "recipient": "/root/tax", "content": task},
        said("assistant", "Done."),
    ]
    rollout(folder / "rollout-019d.jsonl", earlier)
    return rollout(folder / "rollout-019e.jsonl", later, first=6)


def write_oldest(folder):
    """Items without an envelope."""
    lines = [
        {"id": "019f", "timestamp": "2025-05-01T10:00:00Z", "instructions": None},
        {"record_type": "state"},
        said("user", "<environment_context>/shop</environment_context>"),
        said("user", PROMPT),
        {"type": "local_shell_call", "call_id": "c1", "action": {"type": "exec", "command": ["make"]}},
        output("c1", "Built."),
        said("assistant", "Done."),
    ]
    return write_lines(folder / "rollout-019f.jsonl", lines)


FORK = [
    *("3 user: Go on.", "4 assistant: Yes.", "5 user: Go on.", "6 assistant: Yes."),
    "8 user: Find the rounding.",
    "9 assistant: g1 = exec_command(cmd=rg round)",
    "10 user: g1 gave cart.py:9",
    "11 assistant: It is in cart.py.",
]
SAMPLES = {
    "current": Sample(
        write_current,
        [
            "2 user meta: The sandbox is on.",
            f"3 user meta: {RULES}",
            "5 user: Fix the totals. | [image]",
            "7 assistant: (thinks Look first.)",
            "8 assistant: c1 = view_image(path=chart.png)",
            "9 assistant: c2 = exec_command(cmd=make)",
            "10 user: c2 gave Process exited with code 2",
            "11 user: c1 gave [image]",
            "13 assistant: c3 = apply_patch(input=*** Begin Patch)",
            "14 user: c3 gave Success.",
            "15 assistant: c4 = spawn_agent(message=Find the rounding.)",
            "16 user: c4 gave 019b",
            "17 user meta: <subagent_notification>It is in cart.py.</subagent_notification>",
            "18 assistant: Found it.",
            "23 user meta compaction: Fix the totals.",
            "25 user: Now test it.",
            "26 assistant: It passes.",
        ],
        model="gpt-test",
        system="Be careful.",
        warnings=("2 message(s) were rolled back", "summary is encrypted", "crosses a compaction"),
        threads=(("Finder", FORK),),
    ),
    "paged": Sample(
        write_paged,
        [
            "2 user: Fix the totals.",
            "3 assistant: c1 = tool_search(query=tax)",
            "4 user: c1 gave []",
            "5 assistant: No tool knows the tax.",
            "7 user: Message Type: NEW_TASK",
            "8 assistant: Done.",
        ],
        system="Be careful.",
        warnings=("a part of the message is encrypted",),
    ),
    "oldest": Sample(
        write_oldest,
        [
            "3 user meta: <environment_context>/shop</environment_context>",
            "4 user: Fix the totals.",
            "5 assistant: c1 = local_shell(type=exec, command=['make'])",
            "6 user: c1 gave Built.",
            "7 assistant: Done.",
        ],
    ),
}
