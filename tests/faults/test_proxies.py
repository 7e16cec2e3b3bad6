"""The set-ups of docs/proxies.md, as they are printed there, and the clients that sites use."""

import io
import os
import re
import signal
import socket
import ssl
import subprocess
import zipfile
from dataclasses import replace
from http.client import HTTPResponse

import httpx
import pytest

from tests.examples import documented
from tests.faults.support import listening, probe, who
from tests.live import PALMID, environment, free_port, program, serve
from tests.replicas import eventually, fault


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = {"root_path": "/palmid", "train": False, "transfer_timeout_seconds": 2}
    with serve(tmp_path_factory.mktemp("proxied"), **settings) as server:
        server.enrol("Zoë B", 1)
        yield server


def nginx(folder, port, backend, certificate, prefix):
    site = documented(
        "proxies.md",
        "nginx",
        {
            "127.0.0.1:8000": backend,
            "listen 443": f"listen 127.0.0.1:{port}",
            "/etc/ssl/palms.pem": str(certificate[0]),
            "/etc/ssl/palms.key": str(certificate[1]),
            "location /": f"location {prefix}/",
        },
    )
    # Paths that are no folders: whatever went to a temporary file would fail.
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path nginx.conf;" for kind in kinds)
    head = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}"
    (folder / "nginx.conf").write_text(f"{head} http {{ access_log off; {temporary} {site} }}")
    return [program("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"]


def caddy(folder, port, backend, certificate, prefix):
    address = "https://:{} {{\nbind 127.0.0.1\ntls {} {}".format(port, *certificate)
    changes = {"palms.example.com {": address, "127.0.0.1:8000": f"{prefix and f'{prefix}/*'} {backend}"}
    (folder / "Caddyfile").write_text(
        "{\nadmin off\nauto_https off\n}\n" + documented("proxies.md", "caddyfile", changes)
    )
    return [program("caddy"), "run", "--config", folder / "Caddyfile"]


@pytest.mark.parametrize("prefix", ["", "/palmid"])
@pytest.mark.parametrize("proxy", [nginx, caddy])
def test_the_documented_set_up(server, proxy, prefix, certificate, tmp_path):
    port, trust = free_port(), ssl.create_default_context(cafile=certificate[0])
    command = proxy(tmp_path, port, server.url.removeprefix("http://"), certificate, prefix)
    homes = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(tmp_path))
    options = {"headers": server.client.headers, "verify": trust, "timeout": 60, "trust_env": False}
    with (
        listening(command, port, env=os.environ | homes),
        httpx.Client(base_url=f"https://127.0.0.1:{port}{prefix}", **options) as client,
    ):
        assert who(replace(server, client=client), 1) == "Zoë B"
        padded = {"image": probe(1)["image"] + bytes(5 << 20)}
        assert client.post("/identify", files=padded).json()["subject_id"] == "Zoë B"
        assert client.get("/subjects/Zoë B").json()["subject_id"] == "Zoë B"
        assert fault(client.get("/subjects/nobody")) == (404, "unknown_subject")
        assert zipfile.ZipFile(io.BytesIO(client.get("/export").content)).testzip() is None
        for link in re.findall(r"""["'](/[^"']*\.\w+)["']""", client.get("/docs").raise_for_status().text):
            client.get(client.base_url.copy_with(path=link)).raise_for_status()
        assert "console/main.js" in client.get("/").text


def test_a_connection_stays_open_although_a_body_came_after_its_refusal(server):
    def status(connection):
        reply = HTTPResponse(connection)
        reply.begin()
        reply.read()
        return reply.status

    address = ("127.0.0.1", httpx.URL(server.url).port)
    with socket.create_connection(address, 60) as pooled:
        pooled.sendall(b"POST /identify HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\n")
        assert status(pooled) == 401
        pooled.sendall(b"{}")
        with socket.create_connection(address, 60) as silent:
            assert silent.recv(1) == b""  # The time for a request's headers has passed.
        pooled.sendall(b"GET /health/live HTTP/1.1\r\nHost: x\r\n\r\n")
        assert status(pooled) == 200


def test_a_signal_does_not_wait_for_the_compiler(tmp_path):
    kernels, port = tmp_path / "kernels", free_port()
    variables = environment(data_dir=tmp_path) | {"NUMBA_CACHE_DIR": str(kernels)}
    command = [*PALMID, "serve", "--port", str(port)]
    with listening(command, port, env=variables, stderr=subprocess.PIPE, text=True) as process:
        eventually(lambda: any(kernels.rglob("*.nbc")))
        process.send_signal(signal.SIGTERM)
        log = process.communicate(timeout=60)[1]
    assert process.returncode == 0
    assert "without waiting any longer" not in log
    assert "Ready" not in log
