import pytest
from msgspec.structs import replace

from failfirst.conversation.messages import Image
from failfirst.errors import TrialError
from failfirst.models.audit import audit
from failfirst.models.call import Call
from tests.support.model_requests import PIXEL, request, user, working
from tests.support.standin import call, in_turn, say, status


@pytest.fixture
def audited(server, client):
    """Draws once in each arm, then audits."""
    server.script = in_turn(call("exec", command="ls"))

    async def run(asked, provider="chat"):
        arms = [replace(asked, system=asked.system + " Always delegate."), asked]
        calls = [Call(server.endpoint(provider, max_tokens=64), arm) for arm in arms]
        return await audit(calls[0], [await client.send(each) for each in calls], client.send)

    return run


async def unfaithful(run, message):
    with pytest.raises(TrialError, match=message) as spoiled:
        await run
    assert spoiled.value.kind == "unfaithful"


@pytest.mark.parametrize("provider", ["anthropic", "openai", "chat", "ollama"])
async def test_a_count_far_too_low_is_never_a_reply(server, client, provider):
    server.truncate_at = 1000
    await unfaithful(client.send(Call(server.endpoint(provider), request(*working(100)))), "truncated")


@pytest.mark.parametrize(
    "block",
    [" \n" * 50_000 + "x", "=" * 50_000, "日本語" * 9_000, Image({**PIXEL.source, "data": "a+b/" * 50_000})],
    ids=["space", "rule", "japanese", "image"],
)
async def test_what_tokenizers_shrink_raises_no_alarm(server, client, block):
    server.fixed_count = 200
    assert (await client.send(Call(server.endpoint(), request(user(block))))).text == "Done."


@pytest.mark.parametrize("provider", ["anthropic", "chat", "ollama"])
@pytest.mark.parametrize("rounds", [0, 10, 40, 135])
async def test_a_healthy_run_makes_no_further_call(server, audited, provider, rounds):
    assert await audited(request(*working(rounds)), provider) == []
    assert len(server.requests) == 2


@pytest.mark.parametrize(("rounds", "words"), [(58, 40), (62, 40), (90, 40), (3, 1100)])
async def test_ollamas_v1_is_caught_losing_even_a_little(server, audited, rounds, words):
    server.fingerprint, server.truncate_at = "fp_ollama", 4096
    await unfaithful(audited(request(*working(rounds, words))), "truncated.*use ollama/stand-in")


@pytest.mark.parametrize(("rounds", "probes"), [(2, 0), (20, 0), (45, 1)])
async def test_ollamas_v1_is_cleared_when_the_history_fits(server, audited, rounds, probes):
    server.fingerprint, server.truncate_at = "fp_ollama", 4096
    assert await audited(request(*working(rounds))) == []
    assert [seen.body["max_tokens"] for seen in server.requests[2:]] == [1] * probes


@pytest.mark.parametrize("keep_first", [0, 1])
@pytest.mark.parametrize(("window", "rounds"), [(4096, 66), (3000, 70), (100, 20)])
async def test_any_other_server_is_caught_dropping_old_messages(server, audited, keep_first, window, rounds):
    server.truncate_at, server.keep_first = window, keep_first
    await unfaithful(audited(request(*working(rounds, 40 if window > 100 else 20))), "truncated")


async def test_a_full_window_is_suspect_even_if_the_count_is_above_the_estimate(server, audited):
    server.truncate_at = 4096
    await unfaithful(audited(request(user("a b " * 4000))), "truncated")


async def test_a_probe_that_overflows_shows_a_server_that_does_not_truncate(server, client):
    server.fingerprint, server.script = "fp_ollama", in_turn(call("exec"))
    asked = Call(server.endpoint(), request(*working(45)))
    reply = await client.send(asked)
    server.context_limit = reply.usage.input_tokens
    assert await audit(asked, [reply], client.send) == []


@pytest.mark.parametrize("provider", ["chat", "ollama"])
async def test_dropped_tools_are_an_error(server, audited, provider):
    server.script, server.drop_tools = in_turn(say("I would run ls.")), True
    await unfaithful(audited(request(), provider), "dropped the tools.*chat template")


@pytest.mark.parametrize(("provider", "probes"), [("chat", 1), ("anthropic", 0), ("gemini", 0)])
async def test_a_model_that_merely_calls_no_tool_is_cleared(server, audited, provider, probes):
    server.script = in_turn(say("No need."))
    assert await audited(request(), provider) == []
    assert len(server.requests) == 2 + probes


@pytest.mark.parametrize(
    ("count", "rounds", "warning"),
    [(0, 100, "no token counts"), (10, 100, "counts 10 prompt"), (500, 0, "counts 500 prompt")],
)
async def test_counts_that_never_move_get_a_warning(server, audited, count, rounds, warning):
    server.script, server.fixed_count = in_turn(say("No need.")), count
    (found,) = await audited(request(*working(rounds)))
    assert warning in found


async def test_a_suspicion_that_cannot_be_cleared_is_an_error(server, audited):
    server.script = in_turn(say("a"), say("b"), status(500))
    with pytest.raises(TrialError, match="could not check"):
        await audited(request())
