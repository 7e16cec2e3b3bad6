"""Replies that a healthy palmid does not give, from a scripted server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.cli.files import shots, write

PROBLEM = {"Content-Type": "application/problem+json"}
JSON = {"Content-Type": "application/json"}
BUSY = json.dumps({"code": "busy", "detail": "Too \x1b[31mbusy."}).encode()


@pytest.fixture
def replies(monkeypatch):
    """A list to fill with (status, headers, body), one for each request."""
    script = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = script.pop(0)
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = answer

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PALMID_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("PALMID_KEY", "key")
        yield script
        server.shutdown()
    assert script == []


def page(items, cursor=None):
    return 200, JSON, json.dumps({"items": items, "next": cursor}).encode()


def test_it_waits_as_long_as_the_server_asks(palmid, replies, monkeypatch):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    replies += [(429, PROBLEM | {"Retry-After": "7"}, BUSY), page([1], "c")]
    replies += [(503, PROBLEM | {"Retry-After": "2"}, BUSY), page([2])]
    assert palmid("subjects", "list", "--json").json == [1, 2]
    assert waits == [7, 2]


def test_it_gives_up_on_a_long_wait(palmid, replies):
    replies.append((429, PROBLEM | {"Retry-After": "3600"}, BUSY))
    failed = palmid("subjects", "list")
    assert (failed.code, failed.err) == (1, "Error: Too \\x1b[31mbusy.\n")


@pytest.mark.parametrize("status", [200, 301, 404, 502])
def test_another_servers_page_is_a_failure(palmid, replies, status):
    replies.append((status, {"Content-Type": "text/html"}, b"<html>"))
    failed = palmid("subjects", "show", "alice", "--json")
    assert (failed.code, failed.json["code"]) == (1, "unexpected_reply")


def test_failed_training_says_why(palmid, replies):
    replies.append((202, JSON, b'{"id": 1, "status": "failed", "error": "The disk is full."}'))
    failed = palmid("train")
    assert (failed.code, failed.err) == (1, "Error: Training failed: The disk is full.\n")


def test_a_server_fault_ends_an_import_without_blaming_the_captures(palmid, replies):
    shots("staff/alice/", 1, range(2))
    replies.append((500, PROBLEM, BUSY))
    failed = palmid("import", "staff")
    assert (failed.code, failed.out) == (1, "")


@pytest.mark.parametrize(
    "reply",
    [(200, {"Content-Length": "1000"}, b"PK"), (200, {}, b"PK\x03\x04 and no more"), (500, PROBLEM, BUSY)],
    ids=["connection lost", "cut short", "server fault"],
)
def test_a_failed_export_leaves_the_older_file_and_nothing_else(palmid, replies, reply):
    older = write("backup.zip", b"older")
    replies.append(reply)
    assert palmid("export", older).code == 1
    assert (list(Path().iterdir()), older.read_bytes()) == ([older], b"older")
