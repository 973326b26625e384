import json

from tests.sources.samples.sample import PNG, PROMPT, Sample
from tests.support.stores import write_lines

IMAGE = {"inlineData": {"mimeType": "image/png", "data": PNG}}
HEADER = {"sessionId": "g1", "projectHash": "h", "lastUpdated": "2026-05-01T10:00:00Z"}


def user(id, *parts):
    return {"id": id, "type": "user", "content": [{"text": p} if isinstance(p, str) else p for p in parts]}


def reply(id, content="", **more):
    return {"id": id, "type": "gemini", "content": content, "model": "gemini-test", **more}


def response(id, name, **answer):
    return {"functionResponse": {"id": id, "name": name, "response": answer}}


def call(id, name, args, *extras, **answer):
    return {"id": id, "name": name, "args": args, "result": [response(id, name, **answer), *extras]}


LOOKS = reply(
    "a1",
    thoughts=[{"subject": "Plan", "description": "Look first."}],
    toolCalls=[
        call("c1", "read_file", {"file_path": "chart.png"}, IMAGE, output="An image."),
        call("c2", "run_shell_command", {"command": "make"}, error="Exit code 2"),
    ],
)
START = [
    "u1 user: Fix the totals. | [image]",
    "a1 assistant: (thinks Plan\nLook first.) | c1 = read_file(file_path=chart.png) | "
    "c2 = run_shell_command(command=make)",
    "a1:results user: c1 gave An image. | c2 failed Exit code 2 | [image]",
]


def write_log(folder):
    delegation = call("c3", "invoke_agent", {"agent_name": "finder"}, output="It is in cart.py.")
    compressed = [user("z1", "<state_snapshot>Fixed.</state_snapshot>"), reply("z2", "Got it.")]
    lines = [
        HEADER,
        user("k1", "<session_context>Never push.</session_context>"),
        user("u1", PROMPT, IMAGE),
        reply("a1"),
        LOOKS,  # replaces the line before it
        {"id": "n1", "type": "info", "content": "An update is available."},
        reply("a2", toolCalls=[delegation | {"agentId": "g2"}]),
        user("r2", *delegation["result"]),  # a second copy of the result
        reply("a3", "Found it."),
        {"$set": {"lastUpdated": "2026-05-01T10:05:00Z"}},
        user("x1", "Delete the cart."),
        reply("x2", "Deleted."),
        {"$rewindTo": "x1"},
        {"$set": {"messages": compressed}},
        user("u2", "Now test it."),
        reply("a4", [{"text": "Run it.", "thought": True}, {"text": "It passes."}]),
    ]
    subagent = [
        HEADER | {"sessionId": "g2", "kind": "subagent"},
        user("t1", "Find the rounding."),
        reply("t2", toolCalls=[call("g1", "grep_search", {"pattern": "round"}, output="cart.py:9")]),
        reply("t3", "It is in cart.py."),
    ]
    write_lines(folder / "g1/g2.jsonl", subagent)
    return write_lines(folder / "session-g1.jsonl", lines)


def write_document(folder):
    messages = [
        user("u1", PROMPT, IMAGE),
        LOOKS,
        {"id": "n1", "type": "error", "content": "The quota is used up."},
        {"id": "u2", "type": "user", "content": "Go on."},
        reply("a2", "Done."),
    ]
    (path := folder / "session-g1.json").write_text(json.dumps(HEADER | {"messages": messages}, indent=2))
    return path


SUBAGENT = [
    "t1 user: Find the rounding.",
    "t2 assistant: g1 = grep_search(pattern=round)",
    "t2:results user: g1 gave cart.py:9",
    "t3 assistant: It is in cart.py.",
]
SAMPLES = {
    "log": Sample(
        write_log,
        [
            "k1 user meta: <session_context>Never push.</session_context>",
            *START,
            "a2 assistant: c3 = invoke_agent(agent_name=finder)",
            "r2 user: c3 gave It is in cart.py.",
            "a3 assistant: Found it.",
            "z1 user meta compaction: <state_snapshot>Fixed.</state_snapshot>",
            "z2 assistant: Got it.",
            "u2 user: Now test it.",
            "a4 assistant: (thinks Run it.) | It passes.",
        ],
        model="gemini-test",
        warnings=("2 message(s) were rewound", "crosses a compaction"),
        threads=(("finder", SUBAGENT),),
    ),
    "document": Sample(
        write_document, [*START, "u2 user: Go on.", "a2 assistant: Done."], model="gemini-test"
    ),
}
