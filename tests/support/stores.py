"""Small stores of agent history, written as their producers write them."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from failfirst.sources.dump import dump

SCHEMA = """
create table messages (id integer primary key, chat_id text, role text, content_json text);
create table archived_messages (id integer primary key, chat_id text, role text, content_json text);
"""


def use(id, name="exec", **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


def result(id, content="ok", **more):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **more}


def text(words):
    return {"type": "text", "text": words}


def turns(count):
    """Roles and contents, four to a turn: a prompt, a call, its result, an answer."""
    for n in range(1, count + 1):
        yield from (("user", f"task {n}"), ("assistant", [use(f"c{n}", command=f"step {n}")]))
        yield from (("user", [result(f"c{n}")]), ("assistant", [text(f"done {n}")]))


def chat_rows(count, chat="42"):
    return [(id, chat, role, json.dumps(content)) for id, (role, content) in enumerate(turns(count), 1)]


def database(path, schema=SCHEMA, **tables):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(schema)
        for name, rows in tables.items():
            for row in rows:
                connection.execute(f"insert into {name} values ({', '.join('?' * len(row))})", row)
    return path


def write_lines(path, records):
    """A record that is bytes is written as it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (r if isinstance(r, bytes) else json.dumps(r, ensure_ascii=False).encode() for r in records)
    path.write_bytes(b"".join(line + b"\n" for line in lines))
    return path


def claude_line(uuid, parent, role, content, reply=None, **more):
    message = {"role": role, "content": content}
    if role == "assistant":
        message |= {"id": reply or f"msg_{uuid}", "model": "claude-test"}
    return {"parentUuid": parent, "type": role, "uuid": uuid, "sessionId": "s1", "message": message, **more}


def claude_lines(count, **more):
    return [
        claude_line(f"u{n}", f"u{n - 1}" if n > 1 else None, role, content, **more)
        for n, (role, content) in enumerate(turns(count), 1)
    ]


def read(chat, *bounds, source=None, **options):
    """`dump`, with the working directory as the project's root."""
    source = str(source) if isinstance(source, Path) else source
    return dump(str(chat), *bounds, source=source, root=Path.cwd(), **options)


def ids(conversation):
    return [message.id for message in conversation.messages]


def texts(conversation):
    return [message.text for message in conversation.messages if message.text]


def warned(conversation, *words):
    return any(all(word in warning for word in words) for warning in conversation.warnings)
