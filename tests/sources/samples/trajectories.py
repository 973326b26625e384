import json

from tests.sources.samples.sample import PNG, PNG_URL, PROMPT, SCHEMA, Sample
from tests.support.stores import result, text, use, write_lines


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def call(id, command):
    function = {"name": "bash", "arguments": json.dumps({"command": command})}
    return {"id": id, "type": "function", "function": function}


def write_openai(folder):
    messages = [
        said("system", "Be careful."),
        said("user", [text(PROMPT), {"type": "image_url", "image_url": {"url": PNG_URL}}]),
        said("assistant", None, tool_calls=[call("c1", "ls"), call("c2", "make")]),
        said("tool", "cart.py", tool_call_id="c1"),
        said("tool", [text("Exit code 2")], tool_call_id="c2"),
        said("developer", "Time is short."),
        said("assistant", "Done."),
        said("exit", "Submitted"),
    ]
    tools = [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}]
    return write_lines(folder / "chat.json", [{"model": "gpt-test", "messages": messages, "tools": tools}])


def write_anthropic(folder):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    thinking = {"type": "thinking", "thinking": "Look first.", "signature": "signed-1"}
    messages = [
        said("user", PROMPT),
        said("assistant", [thinking, use("c1", "bash", command="plot"), use("c2", "bash", command="make")]),
        said("user", [result("c1", [image]), result("c2", "Exit code 2", is_error=True), text("Go on.")]),
        said("assistant", "Done."),
    ]
    tools = [{"name": "bash", "input_schema": SCHEMA}]
    body = {"model": "claude-test", "system": [text("Be careful.")], "messages": messages, "tools": tools}
    return write_lines(folder / "chat.json", [body])


def write_swe_agent(folder):
    """With a demonstration, and with one id for both calls."""
    history = [said("system", "Be careful."), said("user", "An example.", is_demo=True), said("user", PROMPT)]
    for command, printed in (("ls", "cart.py"), ("make", "Built.")):
        history.append(said("assistant", "", action=command, tool_calls=[call("c1", command)]))
        history.append(said("tool", printed, tool_call_ids=["c1"]))
    history.append(said("assistant", "Done."))
    return write_lines(folder / "run.traj", [{"trajectory": [{"action": "ls"}], "history": history}])


SAMPLES = {
    "openai": Sample(
        write_openai,
        [
            "2 user: Fix the totals. | [image]",
            "3 assistant: c1 = bash(command=ls) | c2 = bash(command=make)",
            "4 user: c1 gave cart.py",
            "5 user: c2 gave Exit code 2",
            "6 user meta: Time is short.",
            "7 assistant: Done.",
        ],
        model="gpt-test",
        system="Be careful.",
        tools=("bash",),
    ),
    "anthropic": Sample(
        write_anthropic,
        [
            "1 user: Fix the totals.",
            "2 assistant: (thinks Look first.) | c1 = bash(command=plot) | c2 = bash(command=make)",
            "3 user: c1 gave [image] | c2 failed Exit code 2 | Go on.",
            "4 assistant: Done.",
        ],
        model="claude-test",
        system="Be careful.",
        tools=("bash",),
    ),
    "swe-agent": Sample(
        write_swe_agent,
        [
            "2 user meta: An example.",
            "3 user: Fix the totals.",
            "4 assistant: c1 = bash(command=ls)",
            "5 user: c1 gave cart.py",
            "6 assistant: c1 = bash(command=make)",
            "7 user: c1 gave Built.",
            "8 assistant: Done.",
        ],
        system="Be careful.",
        warnings=("reused",),
    ),
}
