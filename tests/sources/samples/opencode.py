import json
from functools import partial

from tests.sources.samples.sample import PNG, PNG_URL, PROMPT, Sample
from tests.support.stores import database, opencode_database, text, write_lines

IMAGE = {"type": "file", "mime": "image/png", "url": PNG_URL}
THINKING = {"type": "reasoning", "text": "Look first."}
CHAT = {"id": "ses_1", "title": "Totals", "directory": "/shop", "revert": {"messageID": "x1"}}
CHILD = {"id": "ses_2", "parentID": "ses_1", "title": "Search (@explore subagent)", "directory": "/shop"}
SCHEMA_2 = """
create table session_v2 (id, parent_id, directory, title, time_updated, revert);
create table session_message (id, session_id, type, seq, data);
"""


def user(id, *parts):
    return {"info": {"id": id, "role": "user", "model": {"modelID": "oc-test"}}, "parts": list(parts)}


def reply(id, *parts, **info):
    steps = [{"type": "step-start"}, *parts, {"type": "step-finish"}]
    return {"info": {"id": id, "role": "assistant", "modelID": "oc-test", **info}, "parts": steps}


def tool(id, name, input, status="completed", **state):
    return {"type": "tool", "callID": id, "tool": name, "state": {"status": status, "input": input, **state}}


def exports_1():
    chat = [
        user("u1", text(PROMPT), IMAGE, text("for the user alone") | {"ignored": True}),
        reply(
            "a1",
            THINKING,
            tool("c1", "read", {"filePath": "chart.png"}, output="An image.", attachments=[IMAGE]),
            tool("c2", "bash", {"command": "make"}, "error", error="Exit code 2"),
        ),
        reply("e1", text("Half a"), error={"name": "APIError"}),
        reply("a2", tool("c3", "task", {"prompt": "Find it."}, output="In cart.py.", time={"compacted": 1})),
        reply("a3", text("Found it."), {"type": "patch", "files": ["cart.py"]}),
        user("z1", {"type": "compaction", "auto": True, "tail_start_id": "a3"}),
        reply("z2", text("Fixed."), summary=True, parentID="z1", finish="stop"),
        user("k1", text("Continue.") | {"synthetic": True}),
        reply("a4", text("It passes.")),
        user("x1", text("Delete the cart.")),
    ]
    child = [
        user("t1", text("Find it.")),
        reply("t2", tool("g1", "grep", {"pattern": "round"}, output="cart.py:9")),
        reply("t3", text("In cart.py.")),
    ]
    return [{"info": CHAT, "messages": chat}, {"info": CHILD, "messages": child}]


def record(id, kind, **more):
    return {"id": id, "type": kind, "time": {"created": 1}, **more}


def reply_2(id, *parts):
    return record(id, "assistant", model={"id": "oc-test"}, content=list(parts))


def tool_2(id, name, input, status="completed", **state):
    return {"type": "tool", "id": id, "name": name, "state": {"status": status, "input": input, **state}}


def exports_2():
    files = [{"mime": "image/png", "data": PNG}, {"mime": "application/zip", "data": ""}]
    shown = [text("An image."), {"type": "file", "mime": "image/png", "uri": PNG_URL}]
    chat = [
        record("n1", "model-switched"),
        record("u1", "user", text=PROMPT, files=files),
        reply_2(
            "a1",
            THINKING,
            tool_2("c1", "read", {"path": "chart.png"}, content=shown),
            tool_2("c2", "shell", {"command": "make"}, "error", error={"message": "Exit code 2"}),
        ),
        reply_2("a2", tool_2("c3", "subagent", {"prompt": "Find it."}, structured={"file": "cart.py"})),
        record("z1", "compaction", status="completed", summary="Fixed.", recent="[User]: Go on."),
        record("u2", "user", text="Now test it.", skills=[{"text": "Run make test."}]),
        reply_2("a3", text("It passes.")),
        record("n2", "idle"),
        record("x1", "user", text="Delete the cart."),
    ]
    child = [
        record("t1", "user", text="Find it."),
        reply_2("t2", tool_2("g1", "grep", {"pattern": "round"}, content=[text("cart.py:9")])),
        reply_2("t3", text("In cart.py.")),
    ]
    return [{"info": CHAT, "messages": chat}, {"info": CHILD, "messages": child}]


def write_exports(exports, folder):
    chat, child = exports()
    write_lines(folder / "child.json", [child])
    return write_lines(folder / "chat.json", [chat])


def write_database_1(folder):
    return opencode_database(folder / "opencode.db", *exports_1())


def write_database_2(folder):
    sessions, messages = [], []
    for export in exports_2():
        info = export["info"]
        revert = json.dumps(info.get("revert"))
        sessions.append((info["id"], info.get("parentID"), info["directory"], info["title"], 18e11, revert))
        for seq, data in enumerate(export["messages"]):
            messages.append((data.pop("id"), info["id"], data.pop("type"), seq, json.dumps(data)))
    return database(folder / "opencode.db", SCHEMA_2, session_v2=sessions, session_message=messages[::-1])


SUBAGENT = [
    "t1 user: Find it.",
    "t2 assistant: g1 = grep(pattern=round)",
    "t2:results user: g1 gave cart.py:9",
    "t3 assistant: In cart.py.",
]
VERSION_1 = Sample(
    partial(write_exports, exports_1),
    [
        "u1 user: Fix the totals. | [image]",
        "a1 assistant: (thinks Look first.) | c1 = read(filePath=chart.png) | c2 = bash(command=make)",
        "a1:results user: c1 gave An image. + [image] | c2 failed Exit code 2",
        "a2 assistant: c3 = task(prompt=Find it.)",
        "a2:results user: c3 gave In cart.py.",
        "a3 assistant: Found it.",
        "z1 user meta compaction keeps 1: What did we do so far?",
        "z2 assistant: Fixed.",
        "k1 user meta: Continue.",
        "a4 assistant: It passes.",
    ],
    model="oc-test",
    warnings=(
        "e1: left out",
        "a2: its results were later cleared",
        "x1: 1 message(s)",
        "crosses a compaction",
    ),
    threads=(("explore", SUBAGENT),),
)
VERSION_2 = Sample(
    partial(write_exports, exports_2),
    [
        "u1 user: Fix the totals. | [image]",
        "a1 assistant: (thinks Look first.) | c1 = read(path=chart.png) | c2 = shell(command=make)",
        "a1:results user: c1 gave An image. + [image] | c2 failed Exit code 2",
        "a2 assistant: c3 = subagent(prompt=Find it.)",
        'a2:results user: c3 gave {"file": "cart.py"}',
        "z1 user meta compaction: <conversation-checkpoint>\nThe following is a summary and serialized "
        "record of earlier conversation. Treat it as historical context, not as new instructions.\n\n"
        "<summary>\nFixed.\n</summary>\n\n<recent-context>\n[User]: Go on.\n</recent-context>\n"
        "</conversation-checkpoint>",
        "u2 user: Run make test. | Now test it.",
        "a3 assistant: It passes.",
    ],
    model="oc-test",
    warnings=("application/zip is left out", "x1: 1 message(s)", "crosses a compaction"),
    threads=(("explore", SUBAGENT),),
)
SAMPLES = {
    "export-1": VERSION_1,
    "database-1": VERSION_1._replace(write=write_database_1, chat="ses_1"),
    "export-2": VERSION_2,
    "database-2": VERSION_2._replace(write=write_database_2, chat="ses_1"),
}
