import json
import random
from collections import Counter

import pytest

from failfirst.chats.formats import read_transcript
from failfirst.conversation.normal import normalise
from failfirst.models.call import Call
from failfirst.models.providers import resolve_endpoint
from failfirst.models.request import Request
from failfirst.sources.history import Span, first_prompt
from tests.conftest import CORPUS
from tests.support.standin import Seen, rules
from tests.support.stores import read

EXPECTED = {  # by each file's path from the first corpus
    f"../{counts.parent.name}/{name}": expected
    for counts in sorted(CORPUS.parent.glob("corpus*/expected.json"))
    for name, expected in json.loads(counts.read_text())["files"].items()
}


def calls(messages):
    return Counter(call.name for message in messages for call in message.calls)


def unsent_calls(path):
    """The counts include those of pi's replies that broke off: of all, and since the last compaction."""
    whole, recent = Counter(), Counter()
    for entry in map(json.loads, path.read_bytes().splitlines() if path.parent.name == "pi" else []):
        if entry["type"] == "compaction":
            recent.clear()
        elif entry.get("message", {}).get("stopReason") in ("aborted", "error"):
            names = [block["name"] for block in entry["message"]["content"] if block["type"] == "toolCall"]
            whole.update(names)
            recent.update(names)
    return whole, recent


@pytest.mark.parametrize("name", EXPECTED)
def test_the_dump_agrees_with_the_independent_counts(corpus, name):
    expected, chat = EXPECTED[name], read(corpus / name)
    unsent, recently_unsent = unsent_calls(corpus / name)
    assert calls(chat.messages) + unsent == expected["active"]["tool_calls_by_name"]
    recent = chat.messages[max((n for n, m in enumerate(chat.messages) if m.compaction), default=0) :]
    if "terminus" in name or "no-function-calling" in name:  # their results answer no call, so they are text
        observed = [message for message in chat.messages if message.id.endswith(":results")]
        assert "terminus" in name or len(observed) == expected["active"]["tool_results"]
    else:
        assert sum(len(message.results) for message in chat.messages) == expected["active"]["tool_results"]
        assert any(message.compaction for message in chat.messages) == expected["has_compaction"]
    assert calls(recent) + recently_unsent == expected["since_last_compaction"]["tool_calls_by_name"]
    assert ("thread" in chat.source) == expected["is_subagent"]
    assert len({message.id for message in chat.messages}) == len(chat.messages)
    assert not [warning for warning in chat.warnings if "cannot be read" in warning]
    assert chat.redactions == []


def assert_accepted(window):
    messages, _ = normalise([*filter(None, [window.opener]), *window.messages])
    request = Request(window.system or "", messages, window.tools or window.inferred_tools)
    for provider, protocol in (("anthropic", "anthropic"), ("openai", "responses"), ("chat", "chat")):
        body = Call(resolve_endpoint(f"{provider}/m", "http://127.0.0.1:1", None, {}), request).body
        rules.check(Seen(protocol, "", {"anthropic-version": "1"}, body), gemini=False)


@pytest.mark.parametrize("name", EXPECTED)
def test_windows_cut_anywhere_are_accepted_on_every_protocol(corpus, name):
    every = [message.id for message in read(corpus / name, redact=False).messages]
    chance = random.Random(name)
    for start, end in [
        (0, len(every) - 1),
        *(sorted(chance.choices(range(len(every)), k=2)) for _ in range(4)),
    ]:
        assert_accepted(read(corpus / name, every[start], every[end], redact=False))


@pytest.mark.parametrize("name", EXPECTED)
def test_the_listing_shows_the_first_prompt(corpus, name):
    prompt, history = EXPECTED[name]["first_user_prompt_60"], read_transcript(corpus / name, Span())
    messages = list(history.messages)
    while prompt and first_prompt(messages).startswith("/") and not prompt.startswith("/"):
        del messages[0]  # the listing shows a slash command, which the counts pass over
    assert first_prompt(messages).startswith(prompt or "/orchestrator")
