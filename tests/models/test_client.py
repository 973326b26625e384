"""Many calls at once: the bound on calls in flight, and rate limits."""

import asyncio
import threading
import time

import pytest
from msgspec.structs import replace

from failfirst.conversation.replies import Reply
from failfirst.errors import TrialError
from failfirst.models.call import Call
from failfirst.models.pace import Pace
from tests.support.model_requests import request, working
from tests.support.standin import hang, in_turn, say, status


def send_many(client, calls):
    return asyncio.gather(*map(client.send, calls), return_exceptions=True)


def all_at_once(number):
    """A script that answers only when so many calls are in flight."""
    barrier = threading.Barrier(number, timeout=120)
    return lambda _: say(str(barrier.wait()))


async def test_calls_in_flight_reach_the_bound_and_no_more(server, client):
    server.script = all_at_once(8)
    calls = [Call(server.endpoint(name=name), request()) for name in "ab" * 12]
    assert all(isinstance(reply, Reply) for reply in await send_many(client, calls))
    assert server.most_in_flight == 8


async def test_each_round_of_refusals_halves_the_calls_in_flight():
    pace = Pace(8)
    for allowed in (8, 4, 2, 1, 1):
        calls = [asyncio.create_task(pace.__aenter__()) for _ in range(8)]
        await asyncio.sleep(0)  # each task now has started its call, or waits
        started = [call.result() for call in calls if not call.cancel()]
        assert len(started) == allowed
        for start in started:
            pace.refused(start, None)
            await pace.__aexit__()


async def test_after_429s_the_client_recovers_with_no_trial_lost(server, client):
    call = Call(server.endpoint(), request())
    server.script = in_turn(*[status(429)] * 8, say("ok"))
    assert [reply.text for reply in await send_many(client, [call] * 20)] == ["ok"] * 20
    assert len(server.requests) == 28

    server.script = in_turn(say("ok"))
    await send_many(client, [call] * 30)
    server.script = all_at_once(8)
    assert len({reply.text for reply in await send_many(client, [call] * 8)}) == 8


@pytest.mark.parametrize("code", [429, 503])
async def test_no_retry_comes_before_the_server_allows_it(server, client, code):
    times, script = [], in_turn(status(code, headers={"retry-after-ms": "150"}), say("ok"))
    server.script = lambda seen: times.append(time.monotonic()) or script(seen)
    await client.send(Call(server.endpoint(), request()))
    assert times[1] - times[0] >= 0.15


async def test_one_refusal_pauses_every_call():
    pace = Pace(8)
    async with pace as first:
        pace.refused(first, 0.05)
    async with pace as second:
        assert second - first >= 0.05


async def test_refusals_of_calls_that_started_together_are_one_round():
    pace = Pace(32)
    for started in [await pace.__aenter__() for _ in range(32)]:
        pace.refused(started, 0)
    assert not pace.hopeless


async def test_a_limit_on_one_arm_spoils_only_that_arm(server, client):
    server.script = lambda seen: status(429) if "RULE" in seen.system else say("ok")
    arms = [Call(server.endpoint(), replace(request(), system=system)) for system in ("RULE", "none")]
    outcomes = await send_many(client, arms * 10)
    assert [type(outcome) for outcome in outcomes] == [TrialError, Reply] * 10


async def test_a_cancelled_call_gives_its_place_back(server, client):
    call, server.script = Call(server.endpoint(), request()), in_turn(hang())
    waiting = send_many(client, [call] * 8)
    while server.in_flight < 8:
        await asyncio.sleep(0.01)
    waiting.cancel()
    server.script = all_at_once(8)
    assert len({reply.text for reply in await send_many(client, [call] * 8)}) == 8


@pytest.mark.parametrize("provider", ["anthropic", "openai", "chat"])
async def test_cached_tokens_count_as_input(server, client, provider):
    call = Call(server.endpoint(provider), request(*working(30)))
    first, second = (await client.send(call)).usage, (await client.send(call)).usage
    assert first.input_tokens == second.input_tokens == server.requests[0].tokens()
    assert (first.cache_read_tokens, second.cache_read_tokens) == (0, second.input_tokens - 3)
    assert bool(first.cache_write_tokens) == (provider == "anthropic")


async def test_usage_in_other_dialects_is_put_right(server, client):
    choices = [{"message": {"content": "ok"}, "finish_reason": "stop"}]
    hidden_reasoning = {"prompt_tokens": 50, "completion_tokens": 2, "total_tokens": 152}
    cache_apart = {"prompt_tokens": 5, "prompt_tokens_details": {"cached_tokens": 45}}
    server.script = in_turn(
        *(status(200, {"choices": choices, "usage": u}) for u in (hidden_reasoning, cache_apart))
    )
    call = Call(server.endpoint(), request())
    assert (await client.send(call)).usage.output_tokens == 102
    assert (await client.send(call)).usage.input_tokens == 50
