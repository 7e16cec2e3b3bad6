"""The database goes away, fills its disk, or hands back a damaged model."""

import shutil
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from tests.faults.support import identify, offer, repeating, who
from tests.live import PALMID, serve
from tests.replicas import eventually, fault


def test_a_restart_under_load_gives_503_and_then_recovery_unaided(cluster, tmp_path):
    start = partial(serve, tmp_path, database_url=cluster.url, retrain_delay_seconds=0)
    with start(train=False) as one, start() as other:
        replicas, acknowledged, identities = [one, other], [], count(10)

        def answered(reply):
            if not reply.is_success:
                assert fault(reply) == (503, "database_unavailable")
                time.sleep(0.02)
            return reply.is_success

        def search(replica):
            if answered(reply := identify(replica, 0)):
                assert reply.json()["subject_id"] == "0"

        def enrol():
            identity = next(identities)
            if answered(offer(replicas[identity % 2], identity)):
                acknowledged.append(identity)

        def progress(healthy):
            target = len(acknowledged) + 6
            eventually(lambda: len(acknowledged) >= target or not healthy(), 60)
            for replica in replicas:
                eventually(lambda replica=replica: identify(replica, 0).is_success, 60)

        offer(other, 0).raise_for_status()
        with repeating(enrol, *(partial(search, replica) for replica in 2 * replicas)) as healthy:
            for mode in ("immediate", "fast"):  # A crash, and an operator's restart.
                progress(healthy)
                cluster.stop(mode)
                for replica in replicas:
                    assert fault(identify(replica, 0)) == (503, "database_unavailable")
                cluster.start()
            progress(healthy)

        one.train()
        other.client.delete("/subjects/0").raise_for_status()
        for replica in replicas:
            assert [who(replica, identity) for identity in (0, *acknowledged)] == [
                None,
                *map(str, acknowledged),
            ]
            assert "Traceback" not in replica.log.read_text()


def test_a_full_disk_loses_nothing_and_the_doors_still_open(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    # The server gets a file system of 16 MB that only it sees, and that ends with it.
    script = 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"'
    confined = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, disk]
    try:
        subprocess.run([*confined, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this system gives no process a file system of its own")
    url = f"sqlite:///{disk}/gallery.db"
    with serve(
        tmp_path, command=[*confined, *PALMID], database_url=url, retrain_delay_seconds=3600
    ) as server:
        for identity in range(3):
            offer(server, identity).raise_for_status()
        model = server.train()["model_version"]
        server.client.delete("/subjects/2").raise_for_status()  # Empties the log, which has room to reuse.
        seen = Path(f"/proc/{server.pid}/root{disk}")
        (seen / "most").write_bytes(bytes(shutil.disk_usage(seen).free - 500_000))  # A model takes 2 MB.
        server.client.post("/train").raise_for_status()
        eventually(lambda: "no room for the model" in server.log.read_text(), 120)
        with suppress(OSError):
            (seen / "rest").write_bytes(bytes(16 << 20))

        assert fault(offer(server, 3)) == (503, "storage_full")
        assert fault(server.client.delete("/subjects/0")) == (503, "storage_full")
        assert [who(server, identity) for identity in range(4)] == ["0", "1", None, None]
        assert server.client.get("/model").json()["version"] == model

        (seen / "most").unlink()
        offer(server, 3).raise_for_status()
        assert server.train()["model_version"] > model
        assert len(server.client.get("/audit", params={"action": "identify"}).json()["items"]) == 4
        assert who(server, 3) == "3"


def test_one_wrong_bit_in_the_model_gets_it_retrained_unaided(tmp_path):
    with serve(tmp_path, retrain_delay_seconds=3600) as server:
        offer(server, 0).raise_for_status()
        damaged = server.train(subspaces=20)["model_version"]
    with closing(sqlite3.connect(tmp_path / "gallery.db")) as database, database:
        data = bytearray(database.execute("SELECT data FROM models").fetchone()[0])
        data[len(data) // 2] ^= 1
        database.execute("UPDATE models SET data = ?", [data])
    with serve(tmp_path, retrain_delay_seconds=0) as server:
        assert who(server, 0) == "0"
        answer = eventually(lambda: (reply := identify(server, 0).json())["model"] and reply, 60)
        assert (answer["subject_id"], answer["subspaces"], answer["model"]["version"]) == (
            "0",
            20,
            damaged + 1,
        )
