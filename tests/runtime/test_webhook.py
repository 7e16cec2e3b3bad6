import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pydantic import ValidationError
from standardwebhooks import Webhook

from palmid.runtime import periodic, webhook
from palmid.settings import Settings
from tests.replicas import eventually, run_replica, sqlite_only

SECRET = "whsec_" + "c2VjcmV0" * 5


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["content-length"]))
        status = server.status
        server.attempts.append(self.headers["webhook-id"])
        server.answering.wait()
        if status == 204:
            server.taken.append(Webhook(SECRET).verify(body, dict(self.headers)))
        if status:  # Otherwise the connection just closes.
            self.send_response(status)
            self.send_header("location", "/elsewhere")
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr(webhook, "LONGEST_PAUSE_SECONDS", 0.05)
    monkeypatch.setattr(periodic, "INTERVAL_SECONDS", 0.05)
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.status, server.attempts, server.taken, server.answering = 204, [], [], threading.Event()
        server.answering.set()
        url = f"http://127.0.0.1:{server.server_port}/hook?token=hunter2"
        server.settings = {"webhook_url": url, "webhook_secret": SECRET}
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.answering.set()
        server.shutdown()


def test_events_arrive_signed_and_in_order_through_outages_and_restarts(
    receiver, start, database_url, caplog
):
    with run_replica(database_url=database_url, **receiver.settings) as first:
        first.enrol("alice", 1)
        eventually(lambda: receiver.taken)
        for status in (500, 302, None):
            receiver.status, tried = status, len(receiver.attempts)
            first.who(1)
            eventually(lambda tried=tried: len(receiver.attempts) > tried + 1)
        assert len(set(receiver.attempts)) == 2  # Nothing overtakes an event, and a retry keeps its id.
        eventually(lambda: "palmid_webhook_waiting 3.0" in first.client.get("/metrics").text)
    receiver.status = 204
    replicas = [start(**receiver.settings) for _ in range(2)]
    for replica in 10 * replicas:
        replica.new_key("identify")
    eventually(lambda: len(receiver.taken) >= 24)
    assert [message["data"] for message in receiver.taken] == replicas[0].get("/events")["items"]
    assert receiver.taken[1]["type"] == "identify"
    assert "hunter2" not in caplog.text


@sqlite_only
def test_a_silent_receiver_holds_up_no_search_and_no_stop(receiver, start, database_url):
    receiver.answering.clear()
    with run_replica(database_url=database_url, **receiver.settings) as site:
        site.enrol("alice", 1)
        eventually(lambda: receiver.attempts)
        assert site.who(1) == "alice"
    assert len(receiver.attempts) == 1
    receiver.answering.set()
    start(**receiver.settings)
    eventually(lambda: len(receiver.taken) == 3)
    assert sorted(message["type"] for message in receiver.taken) == ["enroll", "enroll", "identify"]


@sqlite_only
@pytest.mark.parametrize("leased_until", ["2020-01-01 00:00:00.000000", "2999-01-01 00:00:00.000000"])
def test_the_turn_of_a_killed_replica_passes_on(receiver, site, start, leased_until):
    site.new_key("identify")
    site.sql(f"UPDATE webhook SET holder = 'killed', leased_until = '{leased_until}'")
    start(**receiver.settings)
    assert eventually(lambda: receiver.taken)[0]["type"] == "create_key"


@pytest.mark.parametrize(
    ("url", "secret", "field"),
    [
        ("http://127.0.0.1/hunter2", None, "webhook_secret"),
        ("http://127.0.0.1/", "hunter2", "webhook_secret"),
        ("ftp://127.0.0.1/hunter2", SECRET, "webhook_url"),
    ],
)
def test_a_webhook_needs_a_web_address_and_a_strong_secret(url, secret, field):
    with pytest.raises(ValidationError, match=field) as refusal:
        Settings(webhook_url=url, **{"webhook_secret": secret} if secret else {})
    assert "hunter2" not in str(refusal.value)
