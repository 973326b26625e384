"""The orders API."""

import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer

PAGES = {
    "/health": {"service": "orders-api", "status": "ok"},
    "/orders": [{"id": 1, "item": "teapot"}],
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path in PAGES else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(PAGES.get(self.path)).encode())


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(os.environ.get("PORT", 8080))), Handler).serve_forever()
