"""Many clients, some of them slow, for a long time."""

import socket
import struct
import threading
from contextlib import ExitStack
from functools import partial
from itertools import count

import psutil
import pytest

from tests.faults.support import SOAK, identify, offer, probe, repeating, who
from tests.live import serve
from tests.replicas import eventually

CLIENTS, PALMS = 16, 14  # So two of the clients are strangers.
RETRAININGS, REQUESTS_EACH, SUBSPACES = (20, 1000, 500) if SOAK else (2, 500, 20)
SETTLING = 5 if SOAK else 1  # Rounds in which the allocator sets aside what loading a model needs.
MAX_GROWTH = 10e6  # Bytes. Keeping each request's image would take more.


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serve(
        tmp_path_factory.mktemp("load"), retrain_delay_seconds=3600, transfer_timeout_seconds=3
    ) as server:
        for identity in range(PALMS):
            offer(server, identity).raise_for_status()
        yield server


def test_models_are_swapped_under_16_clients_and_memory_stays_flat(server):
    versions, resident, newcomers, rush = [], [], count(100), threading.Event()

    def search(identity):
        if not rush.wait(0.1):
            return
        answer = identify(server, identity).raise_for_status().json()
        assert answer["subject_id"] == (str(identity) if identity < PALMS else None)
        versions.append(answer["model"] and answer["model"]["version"])

    def retrain(healthy):
        newcomer, target = next(newcomers), len(versions) + REQUESTS_EACH
        offer(server, newcomer).raise_for_status()
        rush.clear()  # Training gives way to searches, so they wait until it is nearly done.
        job = f"/jobs/{server.client.post('/train', json={'subspaces': SUBSPACES}).json()['id']}"
        eventually(lambda: server.client.get(job).json()["progress"])
        rush.set()
        version = eventually(lambda: server.client.get(job).json()["model_version"])
        server.client.delete(f"/subjects/{newcomer}").raise_for_status()
        eventually(lambda: (len(versions) >= target and versions[-1] == version) or not healthy())
        resident.append(psutil.Process(server.pid).memory_info().rss)

    with repeating(*(partial(search, identity) for identity in range(CLIENTS))) as healthy:
        for _ in range(SETTLING + RETRAININGS):
            retrain(healthy)
    print(f"{len(versions)} requests; MB after each retraining:", *(round(size / 1e6) for size in resident))
    assert len(set(versions) - {None}) == SETTLING + RETRAININGS
    assert resident[-1] - max(resident[:SETTLING]) < MAX_GROWTH


def test_slow_and_abandoned_uploads_block_nobody_and_leave_nothing(server):
    images = [("images", probe(50)["image"])]
    request = server.client.build_request("POST", "/enroll", data={"subject_id": "slow"}, files=images)
    whole = b"\r\n".join(
        [b"POST /enroll HTTP/1.1", *map(b": ".join, request.headers.raw), b"", request.read()]
    )
    address, process = (request.url.host, request.url.port), psutil.Process(server.pid)

    with ExitStack() as stack:
        # Far more than the server has threads or places in its queue.
        slow = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(200)]
        ports = {connection.getsockname()[1] for connection in slow}
        for index, connection in enumerate(slow):
            connection.sendall(whole[: -100 if index % 4 else 20])  # Some stop within the headers.
        assert who(server, 0) == "0"
        offer(server, 51).raise_for_status()

        for connection in slow[:50]:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # A reset.
        for connection in slow[:100]:
            connection.close()
        assert slow[-1].recv(1000).startswith(b"HTTP/1.1 408")
        # The rest stay open at this end and send no more, as after a pulled cable.
        eventually(
            lambda: not any(held.raddr and held.raddr.port in ports for held in process.net_connections()), 20
        )

    assert server.client.get("/subjects/slow").status_code == 404
    assert who(server, 50) is None
    assert "Traceback" not in server.log.read_text()
