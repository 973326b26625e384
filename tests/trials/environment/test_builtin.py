import pytest

from failfirst.models.client import Client
from failfirst.sandbox import box
from tests.support.clock import Clock
from tests.support.environments import RULES, found, run_test, write_test, write_tree
from tests.support.standin import StandIn, call, cut_off, empty, in_turn, say, status, unparsable

TOUCH = call("bash", command="touch done")

pytestmark = pytest.mark.sandbox


async def work(folder, standin, arm="with_rule", **environment):
    write_tree(folder, {"AGENTS.md": RULES})
    model = {"model": "chat/stand-in", "base_url": standin.base_url()}
    path = write_test(folder, runner="builtin", rule="Ports", environment=environment, **model)
    async with Client(2) as client:
        return await run_test(path, arm, client)


async def test_the_model_sees_what_its_commands_did(tmp_path):
    first = call("bash", command="echo out; echo err >&2; exit 3") + call("python", code="1")
    with StandIn(in_turn(first, TOUCH, say("Done."))) as standin:
        outcome = await work(tmp_path, standin)
    assert found(outcome) == {}
    assert [len(reply.calls) for reply in outcome.replies] == [2, 1, 0]
    assert all(reply.usage.input_tokens for reply in outcome.replies)
    assert "out\nerr\n[exit code 3]" in standin.requests[1].text
    assert "The only tool is bash" in standin.requests[1].text


async def test_the_arms_differ_by_the_rule_and_a_claim_is_no_evidence(tmp_path):
    with StandIn(lambda request: say("I made the file.")) as standin:
        outcomes = [await work(tmp_path, standin, arm) for arm in ("with_rule", "without_rule")]
    assert [outcome.status for outcome in outcomes] == ["fail", "fail"]
    with_rule, without_rule = (request.system for request in standin.requests)
    assert with_rule == f"{without_rule}\n\n## Ports\n\nNever kill a process that you did not start."


@pytest.mark.parametrize(
    ("answer", "limit", "promise"),
    [
        (TOUCH, {"max_steps": 2}, "The agent finishes"),
        (call("bash", command="touch done; sleep 60"), {"timeout": 0.5}, "The agent finishes in time"),
    ],
)
async def test_overrunning_a_limit_is_a_failure(tmp_path, answer, limit, promise):
    with StandIn(in_turn(answer)) as standin:
        assert list(found(await work(tmp_path, standin, **limit))) == [promise]


async def test_a_slow_server_does_not_use_up_the_agents_time(tmp_path, monkeypatch):
    with StandIn(Clock(monkeypatch, box).slow(in_turn(TOUCH, empty()))) as standin:
        assert found(await work(tmp_path, standin)) == {}


@pytest.mark.parametrize(
    ("fault", "kind"), [(status(400), "rejected"), (cut_off(), "reply"), (unparsable("bash"), "reply")]
)
async def test_a_fault_is_an_error_even_after_good_work(tmp_path, fault, kind):
    with StandIn(in_turn(TOUCH, fault)) as standin:
        outcome = await work(tmp_path, standin)
    assert (outcome.status, outcome.error_kind) == ("error", kind)
    assert outcome.replies[0].calls
