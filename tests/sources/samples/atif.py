from tests.sources.samples.sample import PROMPT, SCHEMA, Sample
from tests.support.stores import text, write_lines


def step(source, message="", *results, **more):
    return {"source": source, "message": message, "observation": {"results": list(results)}, **more}


def call(id, name, **arguments):
    return {"tool_call_id": id, "function_name": name, "arguments": arguments}


def trajectory(steps, **agent):
    numbered = [{"step_id": number, **each} for number, each in enumerate(steps, 1)]
    return {"schema_version": "ATIF-v1.8", "agent": {"name": "shopper", **agent}, "steps": numbered}


def write(folder):
    image = {"type": "image", "source": {"media_type": "image/png", "path": "chart.png"}}
    delegated = {"content": "In cart.py.", "subagent_trajectory_ref": [{"trajectory_path": "finder.json"}]}
    steps = [
        step("system", "Be careful."),
        step("user", [text(PROMPT), image]),
        step(
            "agent",
            "Looking.",
            {"source_call_id": "c2", "content": "Exit code 2"},
            {"content": "cart.py"},  # answers the call that no result names
            reasoning_content="Look first.",
            tool_calls=[call("c1", "bash", command="ls"), call("c2", "bash", command="make")],
        ),
        step("agent", "", delegated, tool_calls=[call("c3", "delegate", task="Find it.")]),
        step("agent", "I type make.", {"content": "Built."}),
        step("system", "Fixed.", extra={"context_management": {"type": "compaction", "boundary": "replace"}}),
        step("agent", "It passes."),
    ]
    subagent = [
        step("user", "Find it."),
        step("agent", "", {"content": "cart.py:9"}, tool_calls=[call("g1", "bash", command="rg round")]),
        step("agent", "In cart.py."),
    ]
    tools = [
        {"type": "function", "function": {"name": n, "parameters": SCHEMA}} for n in ("bash", "delegate")
    ]
    document = trajectory(steps, model_name="atif-test", tool_definitions=tools)
    write_lines(folder / "finder.json", [trajectory(subagent)])
    return write_lines(folder / "trajectory.json", [document | {"continued_trajectory_ref": "next.json"}])


SUBAGENT = [
    "1 user: Find it.",
    "2 assistant: g1 = bash(command=rg round)",
    "2:results user: g1 gave cart.py:9",
    "3 assistant: In cart.py.",
]
SAMPLES = {
    "current": Sample(
        write,
        [
            "2 user: Fix the totals.",
            "3 assistant: (thinks Look first.) | Looking. | c1 = bash(command=ls) | c2 = bash(command=make)",
            "3:results user: c2 gave Exit code 2 | c1 gave cart.py",
            "4 assistant: c3 = delegate(task=Find it.)",
            "4:results user: c3 gave In cart.py.",
            "5 assistant: I type make.",
            "5:results user meta: Built.",
            "6 user meta compaction: Fixed.",
            "7 assistant: It passes.",
        ],
        model="atif-test",
        system="Be careful.",
        tools=("bash", "delegate"),
        warnings=("an image is stored as a path", "goes on in next.json", "crosses a compaction"),
        threads=(("finder", SUBAGENT),),
    )
}
