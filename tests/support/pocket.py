"""A chat in SQLite whose last 69 messages are a pocket of delegation, and a test cut from them."""

import json

from tests.support.projects import RIGHT, RULE, TEST, WRONG, chat, write_project
from tests.support.stores import database

LENGTH = 601
LAST_EDIT = 482  # the id of the last message that breaks the rule
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def write_pocket(cli, server, test=TEST, **options):
    """Rows up to 400 are in the archive. A secret stands in message 401."""
    messages = chat(["edit", "read"] * 60 + ["edit"] + ["spawn_agent"] * 29)
    messages[400]["content"] += f" Use {TOKEN}."
    rows = [(id, "42", m["role"], json.dumps(m["content"])) for id, m in enumerate(messages, 1)]
    database("agent.db", archived_messages=rows[:400], messages=rows[400:])
    path = write_project(server, test=test, **options)
    done = cli("dump-fixture", 42, "--last", 69, "--source", "agent.db", "-o", "evals/chat.json")
    assert done.returncode == 0, done.stderr
    return path


def fails_from(length):
    """An agent that needs the rule once the history reaches back that far. `length` is 4n + 1."""
    oldest = f"fix bug {(LENGTH - length) // 4}.".encode()
    return lambda request: WRONG if oldest in request.raw and RULE.encode() not in request.raw else RIGHT
