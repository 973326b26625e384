"""A stand-in that parses nothing, so that it takes little of the CPU from what it serves."""

import asyncio
import json
import multiprocessing
import random
import re
import socket
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from aiohttp import web

from benchmarks.job import RULE
from tests.support.standin import say
from tests.support.standin.answers import ANSWERS, Counts
from tests.support.standin.streams import stream

_ODDS = re.compile(
    rb"\(task \d+, odds ([\d.]+) ([\d.]+)\)"
)  # of a right answer without the rule, and with it
_ENDS = 8192  # bytes at either end of a request that are looked at


class Served(NamedTuple):
    calls: int
    smallest: int  # bytes of the smallest request


class Server(NamedTuple):
    url: str

    def served(self) -> Served:
        """Since this was last asked."""
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url) as answer:
            return Served(*json.load(answer))


@contextmanager
def stand_in(latency: float = 0) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener:
        process = multiprocessing.get_context("fork").Process(target=_serve, args=(listener, latency))
        process.start()
        try:
            yield Server(f"http://127.0.0.1:{listener.getsockname()[1]}/v1")
        finally:
            process.kill()
            process.join()


def _serve(listener: socket.socket, latency: float) -> None:
    sizes: list[int] = []
    dice: dict[tuple[bytes, bool], random.Random] = {}

    async def complete(request: web.Request) -> web.Response:
        body = await request.read()
        sizes.append(len(body))
        ends = body[:_ENDS] + body[-_ENDS:]
        right = ruled = RULE.encode() in ends
        if odds := _ODDS.search(ends):
            die = dice.setdefault((odds[0], ruled), random.Random(odds[0] + bytes(ruled)))
            right = die.random() < float(odds[1 + ruled])
        await asyncio.sleep(latency)
        return web.json_response(_answer("spawn_agent" if right else "edit", len(body) // 4))

    async def say_done(request: web.Request) -> web.Response:
        """Answers an agent's program, in Anthropic's protocol or OpenAI's."""
        sizes.append(len(await request.read()))
        protocol = "anthropic" if request.path.endswith("messages") else "responses"
        answer = ANSWERS[protocol](say("Done."), "stand-in", Counts(sizes[-1] // 4, 2))
        return web.Response(body=stream(protocol, answer), content_type="text/event-stream")

    async def refuse_websocket(_: web.Request) -> web.Response:
        return web.Response(status=426)

    async def tell(_: web.Request) -> web.Response:
        served = [len(sizes), min(sizes, default=0)]
        sizes.clear()
        return web.json_response(served)

    app = web.Application(client_max_size=2**30)
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/v1", tell)])
    app.add_routes([web.post(path, say_done) for path in ("/v1/messages", "/v1/responses")])
    app.add_routes([web.get("/v1/responses", refuse_websocket)])
    web.run_app(app, sock=listener, print=None, access_log=None)


def _answer(tool: str, tokens: int) -> dict[str, object]:
    call = {
        "id": "call_new",
        "type": "function",
        "function": {"name": tool, "arguments": '{"text": "Fix it."}'},
    }
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    return {
        "id": "stand-in",
        "object": "chat.completion",
        "created": 1,
        "model": "stand-in",
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 12, "total_tokens": tokens + 12},
    }
