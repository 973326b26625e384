"""Build agent.db. The thread in it was written for this example: no model produced it."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

SCHEMA = """
CREATE TABLE messages (id INTEGER PRIMARY KEY, chat_id INTEGER, role TEXT, content TEXT);
CREATE TABLE agent_threads (id INTEGER PRIMARY KEY, chat_id INTEGER, name TEXT);
CREATE TABLE agent_thread_messages (id INTEGER PRIMARY KEY, thread_id INTEGER, author TEXT, content TEXT);
CREATE TABLE subagent_internal_messages (thread_id INTEGER, agent_name TEXT, internal_messages_json TEXT);
"""
BRIEF = "Review change.diff, which touches the response of GET /orders. The handler is api/orders.py."
FILES = {
    "change.diff": """--- a/api/orders.py
+++ b/api/orders.py
@@ -2 +2 @@
-    return {"id": order.id, "total": order.cents}
+    return {"id": order.id, "total_cents": order.cents}
""",
    "api/orders.py": """def order_json(order):
    return {"id": order.id, "total_cents": order.cents}
""",
}
ANALYSIS = (
    "The diff renames the response field `total` to `total_cents`. The value is the same, "
    "and the new name is clearer, since it states the unit. The handler needs no other change."
)
CHAT = [("user", "Have Alex review the orders change."), ("assistant", "Alex approved it.")]
THREAD = [
    ("lead", BRIEF),
    ("alex", ANALYSIS),
    ("lead", "What is your verdict?"),
    ("alex", "APPROVE. The new name is clearer."),
]


def own_turns():
    """What Alex did between the brief and the analysis, which the thread itself does not hold."""
    yield {"role": "user", "content": BRIEF}
    for number, (path, text) in enumerate(FILES.items(), 1):
        call = {"type": "tool_use", "id": f"read_{number}", "name": "read_file", "input": {"path": path}}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": text}
        yield {"role": "assistant", "content": [call]}
        yield {"role": "user", "content": [result]}
    yield {"role": "assistant", "content": ANALYSIS}


path = Path(__file__).with_name("agent.db")
path.unlink(missing_ok=True)
with closing(sqlite3.connect(path)) as database, database:
    database.executescript(SCHEMA)
    database.executemany("INSERT INTO messages VALUES (NULL, 1, ?, ?)", CHAT)
    database.execute("INSERT INTO agent_threads VALUES (1, 1, 'api-review')")
    database.executemany("INSERT INTO agent_thread_messages VALUES (NULL, 1, ?, ?)", THREAD)
    database.execute(
        "INSERT INTO subagent_internal_messages VALUES (1, 'alex', ?)", [json.dumps([*own_turns()])]
    )
