"""An HTTP client of a trial's gateway, which has no address of its own."""

import asyncio
from contextlib import asynccontextmanager, suppress

import aiohttp


@asynccontextmanager
async def session_with(gateway):
    async def copy(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        far_reader, far_writer = await connect()
        with suppress(asyncio.CancelledError):  # the test has ended
            await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with gateway.connector() as connect, await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
            yield session
