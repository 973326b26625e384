"""The floor: ready bytes, posted by aiohttp. Nothing is stored."""

import asyncio
import sys
from pathlib import Path

import aiohttp


async def main(url: str, calls: int, concurrency: int) -> None:
    body, places = Path("request.json").read_bytes(), asyncio.Semaphore(concurrency)
    async with aiohttp.ClientSession(headers={"Content-Type": "application/json"}) as session:

        async def passes() -> bool:
            async with places, session.post(f"{url}/chat/completions", data=body) as response:
                message = (await response.json())["choices"][0]["message"]
            return [call["function"]["name"] for call in message["tool_calls"]] == ["spawn_agent"]

        print(sum(await asyncio.gather(*(passes() for _ in range(calls)))))


asyncio.run(main(sys.argv[1], *map(int, sys.argv[2:])))
