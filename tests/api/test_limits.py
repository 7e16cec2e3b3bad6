import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from palmid.services import search
from tests.live import palm_png
from tests.replicas import ADMIN_KEY, as_text, eventually, fault, sqlite_only

pytestmark = sqlite_only
MEGABYTE = 1 << 20


def status_of(connection):
    with connection:
        return int(connection.recv(1000).split()[1])


def test_the_key_and_the_size_are_checked_before_the_body_is_read(start):
    site = start(max_body_mb=1)
    assert status_of(site.begin_upload(1000, key="wrong")) == 401
    assert status_of(site.begin_upload(1000, key=site.new_key("enroll")["key"])) == 403
    assert status_of(site.begin_upload(MEGABYTE + 1)) == 413
    undeclared = site.client.post("/identify", content=iter([bytes(MEGABYTE), b"!"]))
    assert fault(undeclared) == (413, "body_too_large")


def test_stalled_uploads_block_nobody_and_are_given_up(start):
    site = start(max_body_mb=3, threads=1, max_waiting=0)
    inbox, large = site.app.state.gate.inbox, palm_png(1) + bytes(2 * MEGABYTE)
    site.enrol("alice", 1)
    stalled = [site.begin_upload(3 * MEGABYTE) for _ in range(20)]
    for connection in stalled[:3]:
        connection.sendall(bytes(2 * MEGABYTE))
    eventually(lambda: inbox._held.read().total() == 6 * MEGABYTE)
    assert site.who(1) == "alice"
    assert fault(site.send("/identify", large)) == (503, "overloaded")
    for connection in stalled:
        connection.close()
    eventually(lambda: inbox._held.read().total() == 0)
    assert site.send("/identify", large).json()["subject_id"] == "alice"

    assert status_of(start(transfer_timeout_seconds=0.05).begin_upload(10)) == 408


def test_one_device_cannot_fill_the_room_for_uploads(start):
    site = start(max_body_mb=2)
    key, photo = site.new_key("identify")["key"], palm_png(1) + bytes(100_000)
    stalled = [site.begin_upload(MEGABYTE, key) for _ in range(2)]
    for connection in stalled:
        connection.sendall(bytes(MEGABYTE - 1))
    eventually(lambda: site.app.state.gate.inbox._held.read().total() == 2 * MEGABYTE - 2)
    assert fault(site.send("/identify", photo, key)) == (503, "overloaded")
    assert site.send("/identify", photo, site.new_key("identify")["key"]).status_code == 200
    for connection in stalled:
        connection.close()


def test_endless_headers_are_cut_off(start):
    with socket.create_connection(("127.0.0.1", start().client.base_url.port), timeout=30) as connection:
        connection.sendall(b"GET /health/live HTTP/1.1\r\n" + b"ab:cd\r\n" * 9400)
        assert status_of(connection) == 400


def test_metrics_outlive_the_database(site):
    site.sql("ALTER TABLE state RENAME TO gone")
    assert fault(site.client.get("/subjects")) == (503, "database_unavailable")
    assert 'code="database_unavailable"' in site.client.get("/metrics").text
    assert site.client.get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 503


def test_past_capacity_the_answer_is_503_at_once(start, monkeypatch):
    site = start(threads=1, max_waiting=0)
    entered, release = threading.Event(), threading.Event()

    def held(*arguments, original=search.accept):
        entered.set()
        release.wait()
        return original(*arguments)

    monkeypatch.setattr(search, "accept", held)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(site.send, "/identify", palm_png(1))
        entered.wait(60)
        second, listing = site.send("/identify", palm_png(1)), site.client.get("/subjects")
        release.set()
    assert (first.result().status_code, fault(second), listing.status_code) == (200, (503, "overloaded"), 200)


FORM = "multipart/form-data; boundary=b"
PART = b'--b\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n'


def test_bad_bodies_are_explained_and_never_echoed(site):
    image = palm_png(1)
    text = as_text(image).encode()
    for media_type, body, expected in (
        ("image/png", image, (415, "unsupported_media_type")),
        ("application/json", image, (400, "malformed_body")),
        ("application/json", b"[" * 1000, (400, "malformed_body")),
        ("application/json", b"[%s0]" % (b"0," * 100_000), (413, "body_too_large")),
        ("application/json", b'{"image": "%s!"}' % text, (422, "unreadable_image")),
        ("application/json", b'{"image": "%s", "top_k": 0}' % text, (422, "invalid_request")),
        ("application/json", b'{"%s": 1}' % text, (422, "invalid_request")),
        ("multipart/form-data", PART % (b"image", image), (400, "malformed_body")),
        (FORM, PART % (b"image", image), (400, "malformed_body")),
        (FORM, PART % (b"x", b"") * 101 + b"--b--", (400, "malformed_body")),
        (FORM, PART % (b"image", image) * 2 + b"--b--", (422, "invalid_request")),
        (FORM, PART % (b"file", image) + b"--b--", (422, "invalid_request")),
        (FORM, PART % (b"image", b"") + b"--b--", (422, "unreadable_image")),
    ):
        reply = site.client.post("/identify", content=body, headers={"Content-Type": media_type})
        assert fault(reply) == expected, body[:60]
        assert len(reply.content) < 400
    nameless = PART % (b"image", image) + PART % (b"kind", b"") + b"--b--"
    for media_type, body in (
        (FORM, nameless),
        (FORM, PART % (b'image"; filename="caf\xe9.txt', image) + b"--b--"),
        ("Application/JSON; charset=utf-8", b'\xef\xbb\xbf{"image": "%s"}' % text),
    ):
        assert site.client.post("/identify", content=body, headers={"Content-Type": media_type}).is_success


def test_the_docs_and_the_console_need_no_key_and_no_other_host(site):
    docs, console = (site.client.get(path, headers={"Authorization": ""}) for path in ("/docs", "/"))
    assert "swagger-ui-bundle.js" in docs.text
    assert "://" not in docs.text
    assert "default-src 'self'" in console.headers["content-security-policy"]
    assert fault(site.client.get("/console/missing.js")) == (404, "not_found")
    assert fault(site.client.put("/identify")) == (405, "method_not_allowed")


@pytest.mark.slow
def test_schemathesis_finds_no_fault_and_no_undocumented_reply(site, tmp_path):
    site.enrol("alice", 1)
    site.work()
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    checks += ",response_headers_conformance,response_schema_conformance"
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{site.url}/openapi.json",
        "--checks",
        checks,
    ]
    command += ["--seed", "1", "--max-examples", "10", "--phases", "examples,coverage,fuzzing"]
    run = subprocess.run(
        [*command, "--header", f"Authorization: Bearer {ADMIN_KEY}"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-6000:] + run.stderr
