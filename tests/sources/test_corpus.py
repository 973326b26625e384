import json
from collections import Counter

import pytest

from failfirst.conversation.window import since_compaction
from tests.conftest import CORPUS
from tests.support.stores import read

_COUNTS = CORPUS / "expected.json"
EXPECTED = json.loads(_COUNTS.read_text())["files"] if _COUNTS.exists() else {}
EXPECTED = {k: v for k, v in EXPECTED.items() if k.startswith(("claude", "openai"))}


def calls(messages):
    return Counter(call.name for message in messages for call in message.calls)


@pytest.mark.parametrize("name", EXPECTED)
def test_the_dump_agrees_with_the_independent_counts(corpus, name):
    expected, chat = EXPECTED[name], read(corpus / name)
    assert calls(chat.messages) == expected["active"]["tool_calls_by_name"]
    recent = chat.messages[-since_compaction(chat.messages) :]
    if "terminus" not in name:  # its results answer no call, so they are text
        assert sum(len(message.results) for message in chat.messages) == expected["active"]["tool_results"]
        assert any(message.compaction for message in chat.messages) == expected["has_compaction"]
    assert calls(recent) == expected["since_last_compaction"]["tool_calls_by_name"]
    assert ("thread" in chat.source) == expected["is_subagent"]
    assert len({message.id for message in chat.messages}) == len(chat.messages)
    assert not [warning for warning in chat.warnings if "cannot be read" in warning]
    assert chat.redactions == []
