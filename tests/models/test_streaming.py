"""The client asks for a stream, and only a stream that is whole becomes a reply."""

import asyncio
import json

import pytest
from aiohttp import web
from msgspec.structs import replace

from failfirst.errors import TrialError
from failfirst.models.call import Call
from failfirst.models.client import Client
from failfirst.models.gateway.relay import serving
from failfirst.models.http.faults import TRIES
from failfirst.models.providers import resolve_endpoint
from tests.support.model_requests import request
from tests.support.standin import answers, call, in_turn, say, status
from tests.support.standin.streams import stream

PROTOCOLS = {"anthropic": "anthropic", "openai": "responses", "chat": "chat", "ollama": "ollama"}
SAID = say("Looking, é.", thinking="plan") + call("exec", command="ls") + call("exec", command="pwd")
HELLO = {"choices": [{"delta": {"content": "Hello"}}]}
STOP = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
USAGE = {"usage": {"prompt_tokens": 50, "completion_tokens": 1}}
each_protocol = pytest.mark.parametrize("provider", PROTOCOLS)


def streamed(data):
    return status(200, data, {"Content-Type": "text/event-stream"})


def events(*documents):
    return "".join(f"data: {json.dumps(document)}\n\n" for document in documents).encode()


def whole_stream(provider):
    protocol = PROTOCOLS[provider]
    return stream(protocol, answers.ANSWERS[protocol](SAID, "stand-in", answers.Counts(50, 5)))


def asked_for_streams(server):
    return [bool(seen.body.get("stream")) for seen in server.requests]


@each_protocol
async def test_a_stream_and_plain_json_give_the_same_reply(server, client, provider):
    server.script, replies = in_turn(SAID), []
    for server.streams in (True, False):
        reply = await client.send(Call(server.endpoint(provider), request()))
        replies.append((reply.text, [(c.name, c.input) for c in reply.calls], reply.stop, reply.usage))
    assert replies[0] == replies[1]
    assert replies[0][:3] == (SAID.text, list(SAID.calls), "complete")
    assert reply.usage.input_tokens == server.requests[0].tokens()
    assert asked_for_streams(server) == [True, True]


async def test_chat_asks_for_the_token_counts(server, client):
    await client.send(Call(server.endpoint(), request()))
    assert server.requests[0].body["stream_options"] == {"include_usage": True}


@each_protocol
async def test_a_stream_that_ends_before_its_stop_reason_is_no_reply(server, client, provider):
    data = whole_stream(provider)
    marks = (b"message_stop", b"response.completed", b'"finish_reason": "tool_calls"', b'"done": true')
    end = max(map(data.find, marks))
    for size in (*range(0, end, end // 7), end):
        server.script, server.requests = in_turn(streamed(data[:size])), []
        with pytest.raises(TrialError) as spoiled:
            await client.send(Call(server.endpoint(provider), request()))
        assert (spoiled.value.kind, len(server.requests)) == ("transport", TRIES["broken"])


@pytest.mark.parametrize(
    ("provider", "last", "kind"),
    [
        ("anthropic", events({"type": "error", "error": {"type": "overloaded_error"}}), "transport"),
        ("anthropic", events({"error": {"message": "Output blocked by content filtering policy"}}), "reply"),
        ("openai", events({"type": "error", "code": "server_error"}), "transport"),
        (
            "openai",
            events({"type": "response.failed", "response": {"error": {"code": "bio_policy"}}}),
            "reply",
        ),
        ("chat", events({"error": {"code": 500, "message": "Failed to parse tool call"}}), "reply"),
        ("chat", b'error: {"code": 500, "message": "Failed to parse input at pos 3"}\n\n', "reply"),
        ("chat", events({"choices": [{"error": {"code": 502}, "finish_reason": "stop"}]}), "transport"),
        ("ollama", b'{"error": "error parsing tool call: raw=\'{\'"}\n', "reply"),
    ],
)
async def test_an_error_in_a_stream_is_the_models_or_the_servers(server, client, provider, last, kind):
    start = b"".join(whole_stream(provider).splitlines(keepends=True)[: 6 if provider != "ollama" else 2])
    server.script = in_turn(streamed(start + last))
    with pytest.raises(TrialError) as spoiled:
        await client.send(Call(server.endpoint(provider), request()))
    assert (spoiled.value.kind, len(server.requests) == 1) == (kind, kind == "reply")


async def test_what_the_model_said_before_an_error_is_not_taken_for_the_error(server, client):
    words = {"choices": [{"delta": {"content": "insufficient_quota, error parsing tool call"}}]}
    server.script = in_turn(streamed(events(words, {"error": {"code": 500}})), say("ok"))
    assert (await client.send(Call(server.endpoint(), request()))).text == "ok"


@pytest.mark.parametrize(
    "answer",
    [
        status(400, "Your organization must be verified to stream this model."),
        status(422, {"detail": [{"type": "extra_forbidden", "loc": ["body", "stream_options"]}]}),
        status(500, "Cannot use tools with stream"),
        streamed(events(HELLO, STOP)),
        streamed(events(HELLO) + b'data: {"choices": [{"del\n\n' + events(STOP, USAGE)),
        streamed(events({"choices": [{"delta": {"content": [{"type": "thinking"}]}}]}, HELLO, STOP, USAGE)),
    ],
    ids=["refused", "no options", "no tools", "no counts", "a torn event", "parts and then text"],
)
async def test_a_server_that_cannot_stream_properly_is_asked_for_whole_answers(server, client, answer):
    server.script = lambda seen: answer if seen.body.get("stream") else say("ok")
    for _ in range(2):
        reply = await client.send(Call(server.endpoint(), request()))
        assert (reply.text, reply.usage.input_tokens) == ("ok", server.requests[-1].tokens())
    assert asked_for_streams(server) == [True, False, False]


async def test_openrouters_reasoning_is_joined_again(server, client):
    block = {"type": "reasoning.text", "index": 0}
    pieces = [block | {"text": "a ", "signature": ""}, block | {"text": "plan"}, block | {"signature": "s"}]
    deltas = [{"choices": [{"delta": {"reasoning_details": [piece]}}]} for piece in pieces]
    server.script = in_turn(streamed(b": PROCESSING\n\n" + events(*deltas, HELLO, STOP, USAGE)))
    reply = await client.send(Call(server.endpoint("openrouter"), request()))
    assert reply.native == {"reasoning_details": [block | {"text": "a plan", "signature": "s"}]}


async def test_a_key_that_comes_in_pieces_is_not_kept(server, client, monkeypatch):
    monkeypatch.setenv("KEY", key := "made-up-0123456789abcdef")
    server.script = in_turn(say(key))
    assert (await client.send(Call(replace(server.endpoint(), api_key_env="KEY"), request()))).text == "[key]"


@pytest.mark.parametrize(("name", "connections"), [("llama.cpp", 2), ("another", 1)])
async def test_llama_cpps_connection_is_not_used_again_after_a_stream(unused_tcp_port, name, connections):
    transports = set()

    async def answer(request, _):
        transports.add(request.transport)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Server": name})
        await response.prepare(request)
        for _ in range(10):  # turns of the loop, in which the client reads the headers
            await response.write(b": ping\n\n")
            await asyncio.sleep(0)
        await response.write(events(HELLO, STOP, USAGE))
        return response

    endpoint = resolve_endpoint("chat/m", f"http://127.0.0.1:{unused_tcp_port}", None, {})
    async with serving(answer, 0.01) as runner, Client(1) as client:
        await web.TCPSite(runner, "127.0.0.1", unused_tcp_port).start()
        for _ in range(2):
            await client.send(Call(endpoint, request()))
    assert len(transports) == connections


async def test_a_stream_of_nothing_but_pings_is_given_up(unused_tcp_port):
    async def ping(request, _):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        while True:
            await response.write(b": ping\n\n")
            await asyncio.sleep(0.002)

    endpoint = resolve_endpoint("chat/m", f"http://127.0.0.1:{unused_tcp_port}", None, {"timeout": 0.03})
    async with serving(ping, 0.01) as runner, Client(1) as client:
        await web.TCPSite(runner, "127.0.0.1", unused_tcp_port).start()
        with pytest.raises(TrialError, match=r"params\.timeout"):
            await client.send(Call(endpoint, request()))
