"""A stored sample is found by its key, so a test of release 0.1 must keep the keys that it had."""

import hashlib
import json
from pathlib import Path

import msgspec
import pytest

from failfirst.conversation.messages import ToolResult, ToolUse
from failfirst.experiments.terms import terms_of
from failfirst.models.call import Call
from failfirst.models.request import Step
from failfirst.store.outcomes import Reply
from failfirst.suite.discover import load_case
from failfirst.trials.subject import load_subjects
from tests.formats.keys import project

GOLDEN = json.loads(Path(project.__file__).with_name("golden.json").read_text())
STEP = Step(Reply("Reading.", [ToolUse("x", "fs.read", {"path": "a"})]), [ToolResult("x", "text")])


@pytest.mark.parametrize("name", project.TESTS)
def test_a_test_has_the_keys_that_the_first_release_gave_it(name, tmp_path, monkeypatch):
    project.write(tmp_path)
    monkeypatch.chdir(tmp_path)
    [subject] = load_subjects([load_case(Path(f"evals/{name}.yaml"))])
    keys = {arm: subject.key(arm) for arm in subject.case.arms}
    terms = terms_of(subject.case.file, subject.grader.judge)
    keys["terms"] = hashlib.sha256(msgspec.json.encode(terms)).hexdigest()
    if not subject.case.file.environment:
        request = msgspec.structs.replace(subject.request("with_rule"), steps=[STEP])
        keys["second_call"] = Call(subject.endpoint, request).key
    assert keys == GOLDEN[name]
