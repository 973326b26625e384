"""One HTTP exchange. This module is slow to import, so only a call that is really sent loads it."""

import urllib.request
from urllib.parse import urlsplit

import aiohttp

from failfirst.files import MIB, parse_json
from failfirst.models.http.faults import Answer, Transient, excerpt
from failfirst.models.http.urls import is_loopback
from failfirst.models.providers import PROVIDERS
from failfirst.models.request import Endpoint

TIMEOUT = 600  # seconds; a model on a CPU may need minutes
MAX_ANSWER_BYTES = 32 * MIB
CONNECT_TIMEOUT = 20
SHORTEST_SECRET = 16  # a dummy key such as "ollama" may well be a word of the reply


class Transport:
    def __init__(self) -> None:
        connector = aiohttp.TCPConnector(limit=0)
        self._session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
        self._proxies: dict[str, str | None] = {}

    async def close(self) -> None:
        await self._session.close()

    async def post(self, endpoint: Endpoint, body: bytes, key: str | None) -> Answer:
        wire = PROVIDERS[endpoint.provider].wire
        timeout = endpoint.params.get("timeout", TIMEOUT)
        try:
            async with self._session.post(
                endpoint.base_url + wire.PATH,
                data=body,
                headers={"Content-Type": "application/json", "User-Agent": "failfirst", **wire.headers(key)},
                allow_redirects=False,
                proxy=self._proxy(endpoint.base_url),
                timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=CONNECT_TIMEOUT),
            ) as response:
                data = await read_answer(response)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise transient(error, timeout, key) from None
        if key and len(key) >= SHORTEST_SECRET:
            data = data.replace(key.encode(), b"[key]")
        try:
            document = parse_json(data)
        except ValueError:
            document = None
        return Answer(response.status, response.headers, data, document)

    def _proxy(self, url: str) -> str | None:
        if url not in self._proxies:
            self._proxies[url] = proxy_for(url)
        return self._proxies[url]


def proxy_for(url: str) -> str | None:
    """Returns the proxy that the environment names for this URL.

    aiohttp's own `trust_env` would look it up in a thread for every call, and send .netrc logins.
    """
    parts = urlsplit(url)
    direct = is_loopback(url) or urllib.request.proxy_bypass(parts.netloc)
    proxy = None if direct else urllib.request.getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def transient(error: aiohttp.ClientError | TimeoutError, timeout: float, key: str | None) -> Transient:
    if type(error) is aiohttp.ClientConnectorError and isinstance(error.os_error, ConnectionRefusedError):
        return Transient("unreachable", "connection refused")
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError | aiohttp.InvalidURL):
        return Transient("unreachable", excerpt(str(error), key))
    if isinstance(error, aiohttp.ClientHttpProxyError):  # its text holds the proxy's password
        return Transient("unreachable", f"the proxy answered HTTP {error.status}")
    if isinstance(error, TimeoutError):
        return Transient("hung", f"no answer in {timeout:g} s; params.timeout sets that limit")
    return Transient("broken", f"the connection broke ({excerpt(str(error), key)})")


async def read_answer(response: aiohttp.ClientResponse) -> bytes:
    data = bytearray()
    while chunk := await response.content.readany():
        data += chunk
        if len(data) > MAX_ANSWER_BYTES:
            raise Transient("broken", f"the answer is larger than the limit of {MAX_ANSWER_BYTES // MIB} MiB")
    return bytes(data)
