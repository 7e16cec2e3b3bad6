"""What only `palmid.connect` meets."""

import time
from email.utils import formatdate

import pytest

import palmid
from tests.live import palm_png
from tests.replicas import as_text, fault, sqlite_only
from tests.scripted import HANG_UP, answer, problem

NO_MATCH = answer({"decision": "no_match"})


@pytest.fixture
def gallery(replies):
    with palmid.connect(patience=60) as gallery:
        yield gallery


@pytest.fixture
def waits(monkeypatch):
    """The sleeps asked for. The clock moves on by each at once."""
    waits, clock = [], time.monotonic
    monkeypatch.setattr("time.sleep", waits.append)
    monkeypatch.setattr("time.monotonic", lambda: clock() + sum(waits))
    return waits


def test_it_waits_as_long_as_the_server_or_a_proxy_asks(gallery, replies, waits):
    proxy = 503, {"Retry-After": formatdate(time.time() + 30, usegmt=True)}, b"<html>"
    replies += [problem(429, "rate_limited", wait="7"), problem(503, "starting", wait="0"), proxy, NO_MATCH]
    assert gallery.verify("alice", b"image").decision == "no_match"
    assert waits == [7, 1, pytest.approx(25, abs=5)]


def test_patience_bounds_the_whole_call(gallery, replies, waits):
    replies += [problem(429, "slowed_down", wait="25")] * 3
    with pytest.raises(palmid.RefusalError) as caught:
        gallery.verify("alice", b"image")
    assert (caught.value.code, caught.value.retry_after, waits) == ("slowed_down", 25, [25, 25])


@pytest.mark.parametrize(
    "reply", [problem(500, "internal_error", wait="1"), problem(503, "starting", wait="soon")]
)
def test_no_other_refusal_is_repeated(gallery, replies, reply):
    replies.append(reply)
    with pytest.raises(palmid.RefusalError):
        gallery.whoami()


def test_a_dropped_call_is_repeated_only_where_twice_is_as_good_as_once(gallery, replies):
    replies += [HANG_UP, HANG_UP, NO_MATCH]
    assert gallery.verify("alice", b"image").decision == "no_match"
    for tries, call in (
        (3, gallery.whoami),
        (1, lambda: gallery.create_key("door", ["identify"])),
        (1, lambda: gallery.delete_subject("alice")),
    ):
        replies += [HANG_UP] * tries + [NO_MATCH]
        with pytest.raises(palmid.RefusalError) as caught:
            call()
        assert (caught.value.code, replies) == ("connection_failed", [NO_MATCH])
        replies.clear()


def test_another_servers_success_is_no_result(gallery, replies):
    page = 200, {"Content-Type": "text/html"}, b"<html>"
    for reply, call in (
        (answer({"ok": True}), lambda: gallery.verify("alice", b"image")),
        (page, lambda: gallery.delete_subject("alice")),
        (page, lambda: gallery.sample_image("alice", 1)),
    ):
        replies.append(reply)
        with pytest.raises(palmid.RefusalError, match="Unexpected answer"):
            call()


@sqlite_only
def test_comparing_needs_both_scopes_and_takes_json(site):
    for scope in ("identify", "explain"):
        with (
            palmid.connect(site.url, site.new_key(scope)["key"], trust_env=False) as gallery,
            pytest.raises(palmid.RefusalError, match="needs a key with the scope"),
        ):
            gallery.compare(palm_png(1, 0), palm_png(1, 1))
    with palmid.connect(site.url, site.new_key("identify", "explain")["key"], trust_env=False) as gallery:
        compared = gallery.compare(palm_png(1, 0), palm_png(1, 1))
    body = {"image": as_text(palm_png(1, 0)), "other": as_text(palm_png(1, 1))}
    assert site.client.post("/compare", json=body).json() == compared.model_dump()
    refused = site.client.post("/compare", json=body | {"other": "?"})
    assert (fault(refused), refused.json()["image"]) == ((422, "unreadable_image"), 1)
