import pytest
from hypothesis import given
from hypothesis import strategies as st

from failfirst.agents.injected import marked_rules, split_system, without_injected
from failfirst.conversation.messages import Message, Text, ToolResult

RULES = "# Rules\n\nNever push.\n"
COPIES = {
    "codex": "# AGENTS.md instructions for /project\n\n<INSTRUCTIONS>\n{}\n</INSTRUCTIONS>",
    "older codex": "<user_instructions>\n\n{}\n\n</user_instructions>",
    "gemini": "<loaded_context>\n<project_context>\n{}\n</project_context>\n</loaded_context>",
    "gemini, nested": "--- Newly Discovered Project Context ---\n{}\n--- End Project Context ---",
    "pi": '<project_instructions path="/project/AGENTS.md">\n{}\n</project_instructions>',
    "opencode": "<system-reminder>\nInstructions from: /project/src/AGENTS.md\n{}\n</system-reminder>",
    "claude": "<system-reminder>\nContents of /project/CLAUDE.md (project):\n\n{}\n</system-reminder>",
}
each_copy = pytest.mark.parametrize("copy", [form.format(RULES) for form in COPIES.values()], ids=COPIES)


def blocks(text):
    return [ToolResult("a", text), ToolResult("b", [Text(text)], True), Text(text)]


@each_copy
def test_a_copy_goes_and_what_stands_around_it_stays(copy):
    plain = Message("1", "user", blocks("Hello"))
    kept, ids = without_injected([plain, Message("2", "user", blocks(f"One {copy} two {copy} three"))])
    assert (kept, ids) == ([plain, Message("2", "user", blocks("One  two  three"))], ["2"])
    assert split_system(f"One {copy} two {copy} three", []) == ["One ", " two  three"]


@pytest.mark.parametrize(
    ("role", "text"),
    [
        ("assistant", COPIES["codex"].format(RULES)),
        ("user", "<system-reminder>The date has changed.</system-reminder>"),
        ("user", "<system-reminder>Plan.</system-reminder>\nContents of a.md:\nA </system-reminder>"),
        ("user", "What is <user_instructions> for?"),
        ("user", "Rules stand in `<loaded_context>`, which `</loaded_context>` ends."),
    ],
)
def test_what_only_looks_like_a_copy_stays(role, text):
    messages = [Message("1", role, [Text(text)])]
    assert without_injected(messages) == (messages, [])
    assert role == "assistant" or split_system(text, []) == [text]


@pytest.mark.parametrize("after", ["", "Skills provide specialized instructions.", "<mcp_instructions>"])
def test_opencodes_prompt_has_no_closing_mark(after):
    copies = f"Instructions from: /a/AGENTS.md\n{RULES}Instructions from: /b/AGENTS.md\nBe kind.\n"
    assert split_system(f"Base.\n{copies}{after}", []) == ["Base.\n", after]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_known_file_is_found_with_no_wrapper(line_end):
    system = f"Base.\n{RULES.strip().replace(chr(10), line_end)} End."
    assert split_system(system, ["", RULES, "Not there."]) == ["Base.\n", " End."]


def test_a_bare_copy_goes_even_beside_a_wrapped_one():
    system = f"Base. {COPIES['pi'].format('Be kind.')} Middle. {RULES}End."
    assert split_system(system, [RULES]) == ["Base. ", " Middle. \nEnd."]


def test_a_wrapper_goes_whole_even_if_it_holds_a_known_file():
    assert split_system(f"A{COPIES['codex'].format(RULES + 'Older rule.')}B", [RULES]) == ["A", "B"]


@given(st.text(min_size=1).filter(str.strip))
def test_marked_rules_are_found_once_the_file_has_changed(rules):
    assert split_system(marked_rules(rules.strip(), ["", rules]), [], "recording") == ["", ""]
