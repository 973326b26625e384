import copy
import re

from hypothesis import given

from failfirst.conversation.messages import Image, Text, Thinking, ToolResult, ToolUse
from failfirst.conversation.normal import FIRST_TURN, LAST_TURN, NO_IMAGE, NO_RESULT, normalise
from tests.support.model_requests import PIXEL, assistant, untidy_messages, user, working

LS, PWD = ToolUse("1", "exec", {"command": "ls"}), ToolUse("2", "exec", {"command": "pwd"})


def outline(messages):
    return [[b.input["command"] if isinstance(b, ToolUse) else b.text for b in m.content] for m in messages]


def test_a_tidy_history_only_gets_new_call_ids():
    turns, repairs = normalise(working(2, words=1))
    assert outline(turns) == [["Fix the build."], ["make part0"], ["the"], ["make part1"], ["the"]]
    assert repairs == ["renamed 2 call ids"]


def test_reasoning_and_blanks_go_and_neighbours_merge():
    turns, repairs = normalise(
        [user("a"), assistant(Thinking("x"), " "), user("b"), assistant(Thinking("y"), "c"), user("d")]
    )
    assert outline(turns) == [["a", "b"], ["c"], ["d"]]
    assert repairs == ["dropped 2 reasoning blocks", "dropped 1 blank text block"]


def test_results_follow_their_calls_in_order_and_before_user_text():
    turns, repairs = normalise(
        [
            user("go"),
            assistant(LS, PWD, "both"),
            user(ToolResult("2", "/"), "wait"),
            user(ToolResult("1", "a")),
        ]
    )
    assert outline(turns) == [["go"], ["both", "ls", "pwd"], ["a", "/", "wait"]]
    assert "moved 1 tool result up to the call" in repairs
    assert "moved 1 text block ahead of the reply's calls" in repairs


def test_an_unanswered_call_gets_a_stub_and_an_orphan_result_stays_as_text():
    turns, repairs = normalise(
        [user(ToolResult("gone", [Text("old output"), PIXEL])), assistant(LS), user("stop")]
    )
    assert turns[0].text.endswith("old output") and turns[0].content[1] == PIXEL
    assert outline(turns[1:]) == [["ls"], [NO_RESULT, "stop"]]
    assert "kept 1 tool result without a call as text" in repairs
    assert "added a stub result to 1 unanswered call" in repairs


def test_a_user_speaks_first_and_last():
    turns, repairs = normalise([assistant("hello"), user(" ")])
    assert outline(turns) == [[FIRST_TURN], ["hello"], [LAST_TURN]]
    assert repairs[1:] == ["added a first user turn", "added a last user turn"]


def test_a_result_stored_inside_the_reply_becomes_a_turn():
    turns, _ = normalise([user("go"), assistant(LS, ToolResult("1", "a"), "done"), user("next")])
    assert outline(turns) == [["go"], ["ls"], ["a"], ["done"], ["next"]]


def test_images_that_no_api_takes_are_named_as_left_out():
    drawing = Image({**PIXEL.source, "media_type": "image/svg+xml"})
    turns, repairs = normalise([user(PIXEL, drawing), assistant(PIXEL), user("so?")])
    assert [m.content for m in turns[:2]] == [[PIXEL, Text(NO_IMAGE)], [Text(NO_IMAGE)]]
    assert repairs == ["left out 2 images that no API takes"]


def test_call_ids_are_the_same_in_every_window():
    messages = working(5)
    assert normalise(messages)[0][-4:] == normalise([messages[0], *messages[-4:]])[0][-4:]


@given(untidy_messages)
def test_any_history_reaches_the_normal_form_with_its_content_intact(messages):
    before = copy.deepcopy(messages)
    turns, _ = normalise(messages)
    assert messages == before
    assert [m.role for m in turns] == ["user", "assistant"] * (len(turns) // 2) + ["user"]
    for reply, answer in zip(turns[1::2], turns[2::2], strict=True):
        assert [r.tool_use_id for r in answer.results] == [call.id for call in reply.calls]
        assert answer.content[: len(reply.calls)] == answer.results
    calls = [call for m in turns for call in m.calls]
    assert len({call.id for call in calls if re.fullmatch("[A-Za-z0-9]{9}", call.id)}) == len(calls)
    assert [(c.name, c.input) for c in calls] == [(c.name, c.input) for m in messages for c in m.calls]
    kept = iter(block for m in turns for block in m.content)
    assert all(b in kept for m in messages for b in m.content if isinstance(b, Text) and b.text.strip())
