"""The server: one thread a connection, so a script may block."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from failfirst.models.providers import resolve_endpoint
from tests.support.standin import answers, rules
from tests.support.standin.script import Fault, Said, say, status
from tests.support.standin.seen import Seen, count
from tests.support.standin.streams import stream

BASES = {"anthropic": "", "ollama": "", "gemini": "/v1beta/openai", "openrouter": "/api/v1"}
PROTOCOLS = {
    "/v1/messages": "anthropic",
    "/v1/messages/count_tokens": "anthropic",
    "/v1/responses": "responses",
    "/v1/chat/completions": "chat",
    "/api/v1/chat/completions": "chat",
    "/v1beta/openai/chat/completions": "chat",  # with Gemini's further rules
    "/api/chat": "ollama",
}


@dataclass
class StandIn:
    """Every option may be changed while it runs. An exception in the script is raised on leaving `with`."""

    script: object = lambda request: say("Done.")
    key: str | None = None  # the one key that it takes; None takes any, or none
    context_limit: int | None = None  # a longer prompt is refused
    truncate_at: int | None = None  # a longer prompt silently loses its oldest messages
    keep_first: int = 0  # messages that such truncation spares
    drop_tools: bool = False  # as a chat template without tools does
    fingerprint: str | None = None  # Ollama's /v1 says "fp_ollama"
    fixed_count: int | None = None  # prompt tokens to report whatever was sent
    latency: float = 0
    streams: bool = True  # False answers with plain JSON, whatever was asked for
    tls: object = None  # a server's SSLContext, to serve https; it is read only at the start
    requests: list = field(default_factory=list)
    most_in_flight: int = 0
    in_flight: int = 0

    def __enter__(self):
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._cached = set()
        self._crashes = []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.standin = self
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        if self._crashes:
            raise self._crashes[0]

    @contextmanager
    def also_on(self, listener):
        """Serves a further listening socket, such as one that was made in another network namespace."""
        with _Server(None, _Handler, bind_and_activate=False) as server:
            server.socket.close()
            server.socket, server.standin, server.block_on_close = listener, self, False
            threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()

    @property
    def port(self):
        return self._server.server_port

    def base_url(self, provider="chat"):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}{BASES.get(provider, '/v1')}"

    def endpoint(self, provider="chat", name="stand-in", **params):
        return resolve_endpoint(f"{provider}/{name}", self.base_url(provider), None, params)

    def _serve(self, request):
        with self._lock:
            self.requests.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            answer = self._refusal(request) or self._answer(request)
            self._closing.wait(None if answer.kind == "hang" else self.latency)
            return answer
        except Exception as crash:
            self._crashes.append(crash)
            return status(400, f"the stand-in's script crashed: {crash!r}")
        finally:
            with self._lock:
                self.in_flight -= 1

    def _refusal(self, request):
        sent = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if request.protocol == "anthropic":
            sent = request.headers.get("x-api-key", sent)
        sent = request.headers.get("x-goog-api-key", sent)
        if self.key and sent != self.key:
            return status(401, f"Incorrect API key provided: {sent}")
        if request.path.endswith("/count_tokens"):
            return status(200, {"input_tokens": request.tokens()})
        try:
            rules.check(request, "/v1beta/openai/" in request.path)
            limit, tokens = self.context_limit, request.tokens()
            if request.protocol == "ollama" and request.body.get("truncate") is False:
                limit = min(limit or tokens, request.body.get("options", {}).get("num_ctx", 4096))
            overflow = answers.OVERFLOW[request.protocol].format(tokens=tokens, limit=limit)
            rules.need(tokens <= (limit or tokens), overflow)
        except rules.Refusal as refusal:
            request.rejection = str(refusal)
            return status(400, request.rejection)
        return None

    def _answer(self, request):
        if self.drop_tools:
            request.tools.clear()
        if self.truncate_at:
            request.drop_oldest(self.truncate_at, self.keep_first)
        said = self.script(request)
        if isinstance(said, Fault):
            whole = self._document(request, say("Done.")) if said.kind == "truncated" else said.body
            return Fault(said.kind, said.status, whole, said.headers)
        document = self._document(request, said if isinstance(said, Said) else sum(said, Said()))
        if self.streams and (request.body.get("stream") or ":stream" in request.path):
            return status(200, stream(request.protocol, document), {"Content-Type": "text/event-stream"})
        return status(200, document)

    def _document(self, request, said):
        prompt = min(request.tokens(), self.truncate_at or request.tokens())
        counts = answers.Counts(prompt, count(f"{said.thinking}{said.text}{said.calls}"))
        if self.fixed_count is not None:
            counts = counts._replace(prompt=self.fixed_count)
        elif prompt >= 1024 and (request.protocol != "anthropic" or b'"cache_control"' in request.raw):
            if hash(request.raw) in self._cached:
                counts = counts._replace(read=prompt - 3)
            elif request.protocol == "anthropic":
                counts = counts._replace(written=prompt - 3)
            self._cached.add(hash(request.raw))
        options = {"gemini": True} if "/v1beta/openai/" in request.path else {}
        document = answers.ANSWERS[request.protocol](said, request.body["model"], counts, **options)
        if (
            b'"compaction_trigger"' in request.raw
        ):  # OpenAI summarises for Codex, which cannot read the result
            document["output"] = [{"type": "compaction", "encrypted_content": rules.signature(said.text)}]
        return document | ({"system_fingerprint": self.fingerprint} if self.fingerprint else {})


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # clients are killed, and time out, on purpose
            super().handle()

    def log_message(self, *_):
        pass

    def do_POST(self):
        standin, raw = self.server.standin, self._read()
        path = self.path.partition("?")[0]
        protocol = "google" if path.lower().endswith("generatecontent") else PROTOCOLS.get(path)
        if raw is None or standin._closing.is_set():
            answer = Fault("dropped")
        elif protocol and self.command == "POST":
            answer = standin._serve(Seen(protocol, path, self.headers, raw))
        elif self.headers.get("Upgrade") == "websocket":  # Codex then turns to HTTP without further tries
            answer = status(426, b"no WebSockets here")
        else:
            answer = status(404, b"404 page not found")
        self.close_connection |= answer.kind != "status"
        if answer.kind in ("status", "truncated"):
            self._write(protocol, answer)

    do_GET = do_HEAD = do_POST

    def _read(self):
        """The body, or None if the client went away in the middle of it."""
        if self.headers.get("Transfer-Encoding") != "chunked":
            length = int(self.headers.get("Content-Length", 0))
            raw = self.rfile.read(length)
            return raw if len(raw) == length else None
        raw = b""
        while size := int(self.rfile.readline().strip() or b"0", 16):
            raw += self.rfile.read(size + 2)[:-2]
        return raw if self.rfile.readline() else None

    def _write(self, protocol, answer):
        body = (
            answers.error(protocol, answer.status, answer.body)
            if isinstance(answer.body, str)
            else answer.body
        )
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(answer.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **answer.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data[: len(data) // 2] if answer.kind == "truncated" else data)
