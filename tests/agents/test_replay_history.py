"""A request as the history that an agent's program resumes."""

from failfirst.agents.claude_code.replay_history import (
    opening_records,
    transcript,
    turns_of,
    with_chat_context,
)
from failfirst.agents.codex.replay_history import thread_items


def turn(role, *texts):
    return {"role": role, "content": [{"type": "text", "text": text} for text in texts]}


def attachment(kind, text):
    return {"type": "attachment", "attachment": {"type": kind}, "rendered": [{"content": text}]}


def test_turns_have_no_cache_marks_and_no_system_role():
    marked = {"role": "user", "content": [{"type": "text", "text": "Hi", "cache_control": {}}]}
    assert turns_of([marked, turn("system", "Note")]) == [turn("user", "Hi", "Note")]


def test_a_transcript_is_one_chain_with_the_opening_after_the_first_turn():
    records = list(transcript([turn("user", "Hi"), turn("assistant", "Yes")], [attachment("date", "")], "m"))
    assert [record["type"] for record in records] == ["user", "attachment", "assistant"]
    assert [r["parentUuid"] for r in records] == [None, *(r["uuid"] for r in records[:-1])]
    assert records[-1]["message"]["model"] == "m"


def test_the_opening_is_the_attachments_without_their_place_in_the_old_chat():
    kept = attachment("date", "Today")
    records = [{"type": "user"}, kept | {"uuid": "1"}, attachment("prompt_snapshot", "")]
    assert opening_records(records) == [kept]


def test_the_chats_own_context_takes_the_place_of_this_machines():
    date = "<system-reminder>\nToday's date is {}.\n</system-reminder>"
    opening = [attachment("date", date.format("Monday")), attachment("environment", "Work in /tmp/ours")]
    records, first = with_chat_context(
        opening, turn("user", date.format("Friday"), "Hi"), ("/tmp/ours", "/p")
    )
    assert [record["rendered"][0]["content"] for record in records] == [date.format("Friday"), "Work in /p"]
    assert first == turn("user", "Hi")


def test_codex_items_name_the_folder_unless_the_chat_does():
    context, prompt = thread_items([{"role": "user", "content": "Hi"}], "/p")
    assert "<cwd>/p</cwd>" in context["content"][0]["text"]
    assert prompt == {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi"}]}
    assert list(thread_items([context, prompt], "/other")) == [context, prompt]


def test_codex_items_lack_what_codex_writes_anew():
    assert list(thread_items([{"role": "developer", "content": "<multi_agent_role>"}], None)) == []
