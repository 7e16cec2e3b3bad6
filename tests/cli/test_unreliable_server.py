"""How commands end on replies that a healthy palmid does not give."""

from pathlib import Path

import pytest

from tests.cli.files import shots, write
from tests.scripted import answer, problem

FAULT = problem(500, "internal_error")


def test_it_gives_up_on_a_long_wait(palmid, replies):
    replies.append(problem(429, "rate_limited", "Too \x1b[31mbusy.", wait="3600"))
    failed = palmid("subjects", "list")
    assert (failed.code, failed.err) == (1, "Error: Too \\x1b[31mbusy.\n")


@pytest.mark.parametrize("status", [200, 301, 404, 502])
def test_another_servers_page_is_a_failure(palmid, replies, status):
    replies.append((status, {"Content-Type": "text/html"}, b"<html>"))
    failed = palmid("subjects", "show", "alice", "--json")
    assert (failed.code, failed.json["code"]) == (1, "unexpected_reply")


def test_failed_training_says_why(palmid, replies):
    times = dict.fromkeys(("created_at", "started_at", "finished_at"), "2027-01-01T00:00:00Z")
    job = {"id": 1, "automatic": False, "recipe": {}, "progress": 0, "attempts": 1, "model_version": None}
    replies.append(answer(job | times | {"status": "failed", "error": "The disk is full."}))
    failed = palmid("train")
    assert (failed.code, failed.err) == (1, "Error: Training failed: The disk is full.\n")


def test_a_server_fault_ends_an_import_without_blaming_the_captures(palmid, replies):
    shots("staff/alice/", 1, range(2))
    replies.append(FAULT)
    failed = palmid("import", "staff")
    assert (failed.code, failed.out) == (1, "")


@pytest.mark.parametrize(
    "reply",
    [(200, {"Content-Length": "1000"}, b"PK"), (200, {}, b"PK\x03\x04 and no more"), FAULT],
    ids=["connection lost", "cut short", "server fault"],
)
def test_a_failed_export_leaves_the_older_file_and_nothing_else(palmid, replies, reply):
    older = write("backup.zip", b"older")
    replies.append(reply)
    assert palmid("export", older).code == 1
    assert (list(Path().iterdir()), older.read_bytes()) == ([older], b"older")
