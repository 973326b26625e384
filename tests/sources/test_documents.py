import json
from pathlib import Path

import pytest

from failfirst.conversation.fixture import encode_fixture
from tests.support.stores import atif_document, documents, ids, read, texts, turns, warned, write_lines

FILE = Path("no-telling-name")


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("name", documents())
def test_a_document_is_known_by_its_content(name, indent):
    FILE.write_text(json.dumps(documents()[name], indent=indent), encoding="utf-8-sig", newline="\r\n")
    chat = read(FILE)
    assert chat.source["kind"].startswith(name)
    assert (texts(chat), len(chat.messages), chat.warnings) == (["task 1", "done 1"], 4, [])


def test_a_plain_list_may_have_one_message_to_a_line_and_a_bad_one():
    entries = [{"role": role, "content": content} for role, content in turns(1)]
    chat = read(write_lines(FILE, [{"role": "system", "content": "Be brief."}, *entries, {"role": "?"}]))
    assert (ids(chat), chat.system) == (["2", "3", "4", "5"], "Be brief.")
    assert warned(chat, "message 6", "unknown role")


def test_a_fixture_is_a_source_too():
    fixture = read(write_lines(FILE, [atif_document()]), last=3)
    FILE.write_bytes(encode_fixture(fixture))
    again = read(FILE)
    assert (again.messages, again.opener, again.older) == (fixture.messages, fixture.opener, 1)
    assert (again.system, again.model) == ("Be brief.", "atif-test")


def test_atif_threads_are_embedded_or_in_a_file():
    document = atif_document(subagent_trajectories=[atif_document(trajectory_id="inner")])
    refs = [{"trajectory_id": "inner"}, {"session_id": "outer", "trajectory_path": "sub.json"}]
    document["steps"][2]["observation"]["results"][0]["subagent_trajectory_ref"] = refs
    write_lines(FILE, [document])
    write_lines(Path("sub.json"), [atif_document()])
    assert [read(FILE, thread=name).source["thread"] for name in ("alex", "sub")] == ["inner", "outer"]


@pytest.mark.parametrize("boundary", ["replace", "append", "truncate"])
def test_only_an_atif_boundary_that_replaces_is_a_compaction(boundary):
    document = atif_document()
    extra = {"context_management": {"boundary": boundary}}
    document["steps"].append({"step_id": 5, "source": "system", "message": "note", "extra": extra})
    chat = read(write_lines(FILE, [document]))
    assert chat.messages[-1].compaction == (boundary == "replace")
    assert bool(warned(chat, "step 5", "dropped")) == (boundary == "truncate")
