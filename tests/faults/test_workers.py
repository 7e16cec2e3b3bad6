"""Several worker processes behave as one service."""

import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import httpx
import psutil
import pytest
import uvicorn

from palmid.capture import encode_roi
from palmid.cli import stopping
from palmid.cli.workers import Server
from palmid.synthetic.hand import generate_hand
from tests.faults.support import listening
from tests.live import PALMID, environment, free_port, palm_png, serve
from tests.replicas import bearer, eventually

WORKERS = 3
MEGABYTE = 1 << 20
# As with conda's Python, under a read-only root, and with no extra installed.
BARE = """
import os, sys, tempfile
vars(os).pop("memfd_create", None)
tempfile.tempdir = os.devnull
sys.modules.update(dict.fromkeys(["jinja2", "matplotlib", "scipy", "sklearn"]))
from palmid.cli import main
main()
"""


def workers_of(server):
    parent = psutil.Process(server.pid)
    return [parent, *parent.children()]


def gone(processes):
    def ended(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(ended, processes))


@contextmanager
def at_each_worker(server):
    """The server over one connection to each of its workers."""
    found = {}
    with ExitStack() as stack:
        while len(found) < WORKERS:
            options = {"headers": server.client.headers, "limits": httpx.Limits(keepalive_expiry=600)}
            client = httpx.Client(base_url=server.url, timeout=60, trust_env=False, verify=False, **options)
            reply = stack.enter_context(client).get("/health/ready").raise_for_status()
            _, port = reply.extensions["network_stream"].get_extra_info("client_addr")
            for worker in workers_of(server):
                if any(held.raddr and held.raddr.port == port for held in worker.net_connections()):
                    found[worker.pid] = replace(server, client=client)
        yield list(found.values())


def identify(server, identity, key=None):
    return server.client.post("/identify", files={"image": palm_png(identity, 5)}, headers=bearer(key))


def metric(server, name):
    found = re.search(rf"^{re.escape(name)} (\S+)", server.client.get("/metrics").text, re.MULTILINE)
    return float(found[1]) if found else 0


@pytest.fixture(scope="module")
def doors(tmp_path_factory):
    limits = {"rate_limit": 0.001, "max_body_mb": 1, "train": False}
    folder, command = tmp_path_factory.mktemp("workers"), [sys.executable, "-c", BARE]
    with serve(folder, command=command, workers=WORKERS, **limits) as server, at_each_worker(server) as doors:
        yield doors


def test_what_one_worker_did_the_next_has_seen(doors):
    matches = 'palmid_decisions_total{decision="match",operation="identify"}'
    before = metric(doors[0], matches)
    for identity, first in enumerate(doors):
        name, (second, third) = f"person-{identity}", (door for door in doors if door is not first)
        first.enrol(name, identity)
        assert identify(second, identity).json()["subject_id"] == name
        assert third.client.get(f"/subjects/{name}").json()["last_seen"]

        searches = [identify(door, identity).headers["x-request-id"] for door in (third, first, second)]
        entries = first.client.get("/audit", params={"action": "identify", "limit": 3}).json()["items"]
        assert [entry["request_id"] for entry in entries] == searches[::-1]
        # A request is counted after its answer has gone.
        eventually(lambda door=third, new=4 * (identity + 1): metric(door, matches) == before + new, 60)
        assert metric(second, "palmid_gallery_subjects") == 1

        third.client.delete(f"/subjects/{name}").raise_for_status()
        assert identify(second, identity).json()["subject_id"] is None


def test_each_worker_finds_a_hand_with_the_networks_that_it_inherited(doors):
    hand = encode_roi(generate_hand(1))
    seen = [door.client.post("/inspect", files={"image": hand}).json()["corners"] for door in doors]
    assert seen == [seen[0]] * WORKERS


def test_a_key_has_one_rate_limit(doors):
    key = bearer(doors[0].new_key("identify")["key"])
    assert [door.client.get("/whoami", headers=key).status_code for door in doors] == [200, 429, 429]


def test_uploads_have_one_budget(doors):
    head = f"Authorization: Bearer {doors[0].key}\r\nContent-Length: {MEGABYTE}\r\n"
    unfinished = f"POST /identify HTTP/1.1\r\n{head}\r\n".encode() + bytes(MEGABYTE - 1)
    address, photo = ("127.0.0.1", httpx.URL(doors[0].url).port), {"image": palm_png(1) + bytes(100_000)}

    def statuses():
        return {door.client.post("/inspect", files=photo).status_code for door in doors}

    def three_fill_it():
        """Unless a photo came first, and took some of their room."""
        with ExitStack() as stack:
            for _ in range(3):
                stack.enter_context(socket.create_connection(address)).sendall(unfinished)
            return any(statuses() == {503} for _ in range(10))

    eventually(three_fill_it, 60)
    eventually(lambda: statuses() == {200}, 60)


def test_writes_and_searches_on_all_workers_at_once_all_succeed(doors):
    def churn(index):
        door, name = doors[index], f"churn-{index}"
        for identity in range(100 + 10 * index, 105 + 10 * index):
            door.enrol(name, identity)
            assert identify(door, identity).json()["subject_id"] == name
            door.client.delete(f"/subjects/{name}").raise_for_status()

    with ThreadPoolExecutor(WORKERS) as pool:
        list(pool.map(churn, range(WORKERS)))


def test_guessing_is_slowed_once_for_all_and_a_stop_loses_nothing(tmp_path):
    settings = {"workers": WORKERS, "failure_limit": 2, "failure_pause_seconds": 600, "train": False}
    with serve(tmp_path, **settings) as server, at_each_worker(server) as doors:
        key, workers = server.new_key("identify")["key"], workers_of(server)
        assert [identify(door, 1, key).status_code for door in doors * 2] == [200] * 3 + [429] * 3
        server.process.terminate()
        assert server.process.wait(60) == 0
        assert gone(workers)
        assert server.log.read_text().count("Ready, with") == 1
        assert '"error"' not in server.log.read_text()

    with serve(tmp_path, **settings) as server:
        assert len(server.client.get("/audit", params={"action": "identify"}).json()["items"]) == 6
        eventually(lambda: len(workers_of(server)) == WORKERS, 60)  # One may answer before the next's fork.
        _, victim, other = workers_of(server)
        victim.kill()
        assert server.process.wait(60) == 1
        eventually(lambda: gone([other]), 60)
        assert f"Worker process {victim.pid} ended with status -9" in server.log.read_text()


def test_only_a_second_ctrl_c_cuts_a_stop_short(monkeypatch):
    monkeypatch.setattr(stopping, "start_countdown", lambda: None)
    server, forced = Server(uvicorn.Config(None, log_config=None)), []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGTERM, signal.SIGINT):
        server.handle_exit(number, None)
        forced.append(server.force_exit)
    assert (server.should_exit, forced) == (True, [False, False, False, True])


def test_a_second_signal_does_not_break_into_a_stop():
    script = """
import signal
from palmid.cli import stopping
stopping.interrupt_on_signals()
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    signal.raise_signal(signal.SIGTERM)
    print("stopped")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "stopped\n"


@pytest.mark.parametrize("loaded", [True, False])
def test_a_first_start_answers_while_it_loads_and_leaves_no_orphan(tmp_path, loaded):
    port = free_port()
    variables = environment(data_dir=tmp_path, workers=2)
    if not loaded:  # Compiling takes long enough.
        variables["NUMBA_CACHE_DIR"] = str(tmp_path / "kernels")

    def status(check):
        url = f"http://127.0.0.1:{port}/health/{check}"
        with suppress(httpx.TransportError):  # The stand-in may go between the connection and the request.
            return httpx.get(url, trust_env=False, verify=False, timeout=60).status_code

    command = [*PALMID, "serve", "--port", str(port)]
    with listening(command, port, env=variables, stdout=subprocess.PIPE, text=True) as server:
        assert eventually(lambda: status("live"), 60) == 200
        if loaded:
            eventually(lambda: status("ready") == 200)
        else:
            assert status("ready") == 503
        (child,) = psutil.Process(server.pid).children()
        os.kill(server.pid, signal.SIGKILL)
        eventually(lambda: gone([child]), 60)
        assert server.stdout.read().count("The new admin key is in") == 1
