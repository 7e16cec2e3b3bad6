"""A server on loopback that gives the replies it is told to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

HANG_UP = None  # In place of a reply: read the request, and close the connection.


@pytest.fixture
def replies(monkeypatch):
    """A list to fill with (status, headers, body), one for each request. The environment points at it."""
    script = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if (reply := script.pop(0)) is HANG_UP:
                return
            status, headers, body = reply
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_DELETE = answer

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PALMID_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("PALMID_KEY", "key")
        yield script
        server.shutdown()
    assert script == []


def answer(body):
    return 200, {"Content-Type": "application/json"}, json.dumps(body).encode()


def problem(status, code, detail="No.", wait=None):
    headers = {"Content-Type": "application/problem+json"} | ({"Retry-After": wait} if wait else {})
    body = {"type": f"urn:palmid:problem:{code}", "title": code, "status": status, "code": code}
    return status, headers, json.dumps(body | {"detail": detail}).encode()
