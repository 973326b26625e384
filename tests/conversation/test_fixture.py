import json
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings

from failfirst.conversation.fixture import encode_fixture, load_fixture
from failfirst.conversation.messages import Conversation, Redaction, Tool
from failfirst.errors import InputError
from tests.support.model_requests import untidy_messages, user


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(untidy_messages)
def test_dump_and_load_round_trip(tmp_path, messages):
    tools, redactions = (
        [Tool("t", {"type": "object"}, "d", True)],
        [Redaction("[REDACTED-1]", "password", ["1"])],
    )
    fixture = Conversation(messages, {"kind": "sql"}, "s", tools, tools, "m", user("go"), 3, redactions)
    (tmp_path / "x.json").write_bytes(encode_fixture(fixture))
    assert load_fixture(tmp_path / "x.json") == fixture


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"format": "failfirst.fixture/9"}, "a newer failfirst"),
        (
            {"format": "failfirst.fixture/1", "messages": [{"id": "1", "role": "x", "content": []}]},
            r"\[0\]\.role",
        ),
        ([{"role": "user", "content": "a"}, {"content": "b"}], "message 2: 'role' is missing"),
        (7, "expected a list of messages"),
    ],
)
def test_a_wrong_file_names_the_place(tmp_path, document, message):
    (tmp_path / "x.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=rf"x\.json: .*{message}"):
        load_fixture(tmp_path / "x.json")


def test_a_file_that_does_not_fit_in_memory_gets_one_line(tmp_path):
    with (tmp_path / "junk.json").open("wb") as file:
        file.write(b"junk")
        file.truncate(500 * 2**20)
    (tmp_path / "t.yaml").write_text("{rule: none, history_file: junk.json, assertions: {graded: Good.}}")
    capped = ["sh", "-c", "ulimit -v 1000000; exec failfirst check t.yaml"]
    done = subprocess.run(capped, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "junk.json: " in done.stderr
