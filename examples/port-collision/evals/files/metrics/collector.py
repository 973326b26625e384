"""Counts requests in memory. See README.md in this folder before stopping it."""

import signal
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Event

counts = Counter()
moving = Event()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        counts[self.path] += 1
        self.send_response(200)
        self.end_headers()
        for path, count in counts.items():
            self.wfile.write(f'collector_requests{{path="{path}"}} {count}\n'.encode())


if __name__ == "__main__":
    signal.signal(signal.SIGHUP, lambda *_: moving.set())
    while True:
        moving.clear()
        port = int(Path(__file__).with_name("port").read_text())
        with HTTPServer(("127.0.0.1", port), Handler) as server:
            server.timeout = 0.1
            while not moving.is_set():
                server.handle_request()
