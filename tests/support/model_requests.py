"""What to ask a model: a tidy history of any length, and a strategy for the untidy ones that stores hold."""

from hypothesis import strategies as st

from failfirst.conversation.messages import Image, Message, Text, Thinking, Tool, ToolResult, ToolUse
from failfirst.conversation.normal import normalise
from failfirst.models.request import Request

PIXEL = Image({"type": "base64", "media_type": "image/png", "data": "iVBORw0KGgo="})
EXEC = Tool(
    "exec",
    {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
    "Run a shell command and return its output.",
)


def user(*blocks, id="u"):
    return Message(id, "user", [Text(b) if isinstance(b, str) else b for b in blocks])


def assistant(*blocks, id="a"):
    return Message(id, "assistant", [Text(b) if isinstance(b, str) else b for b in blocks])


def request(*messages, system="Be brief.", tools=(EXEC,)):
    return Request(system, normalise(messages or [user("List the files.")])[0], list(tools))


def working(rounds, words=40):
    """A task, then `rounds` calls, each with a result of so many words."""
    prose = ("the build wrote nine files and found no error there " * words).split()[:words]
    messages = [user("Fix the build.", id="task")]
    for n in range(rounds):
        messages.append(assistant(ToolUse("c", "exec", {"command": f"make part{n}"}), id=f"call{n}"))
        messages.append(user(ToolResult("c", " ".join(prose)), id=f"result{n}"))
    return messages


_texts = st.sampled_from(["", " \n", "ok", "{{ rules }}", "日本語 🙂", '"\\\x00']).map(Text)
_images = st.sampled_from([PIXEL, Image({**PIXEL.source, "media_type": "image/svg+xml"}), Image({})])
_ids = st.sampled_from(["", "a", "b", "call.1|" + "x" * 80])
_names = st.sampled_from(["exec", "fs.read", "fs_read", "fs/read", "読む", "", "n" * 70])
_blocks = st.one_of(
    _texts,
    _images,
    st.just(Thinking("hm", "stale")),
    st.builds(ToolUse, _ids, _names, st.sampled_from([{}, {"b": [1.5, None], "a": "é"}])),
    st.builds(ToolResult, _ids, st.sampled_from(["", " ", "ok"]) | st.lists(_texts | _images), st.booleans()),
)
untidy_messages = st.lists(
    st.builds(
        Message, st.sampled_from("123"), st.sampled_from(["user", "assistant"]), st.lists(_blocks, max_size=4)
    ),
    min_size=1,
    max_size=8,
)
untidy_tools = st.lists(_names, unique=True, max_size=4).map(lambda names: [Tool(n, {}) for n in names])
