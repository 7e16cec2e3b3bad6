"""PostgreSQL fails over, freezes, is restored, or is reached in the ways that sites reach it."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from urllib.parse import quote

import pytest
from sqlalchemy import make_url

from palmid.storage.database import Database, StorageError
from tests.databases import as_if_large
from tests.faults.support import UNPRIVILEGED, identify, listening, offer, who
from tests.live import free_port, program, serve
from tests.replicas import eventually, fault, run_replica, shots

on_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


def recovered(*replicas):
    for replica in replicas:
        eventually(lambda replica=replica: replica.client.get("/health/ready").is_success, 60)


def test_a_person_erased_after_a_failover_to_a_standby_that_lagged_is_not_named(
    cluster, new_cluster, tmp_path
):
    standby = new_cluster()
    url = f"postgresql://postgres@127.0.0.1:{standby.port},127.0.0.1:{cluster.port}/postgres"
    start = partial(run_replica, database_url=url, data_dir=tmp_path)
    with start() as one, start() as other:
        other.service._upkeep.stop()  # So that it sees nothing until the numbers have caught up.
        one.enrol("alice", 1)
        standby.run("pg_basebackup", "--dbname", cluster.url, "--write-recovery-conf", "-cfast", "--no-sync")
        one.new_key("identify")  # The write that is lost.
        assert other.who(1) == "alice"
        revision = one.sql("SELECT revision FROM state")

        cluster.stop("immediate")
        standby.start()
        for _ in range(2):  # On the old connection, and on a new one.
            assert fault(identify(one, 1)) == (503, "database_unavailable")
        standby.run("pg_ctl", "promote")
        recovered(one)
        one.client.delete("/subjects/alice").raise_for_status()
        assert one.sql("SELECT revision FROM state") == revision
        recovered(other)
        assert other.who(1) is None


def test_a_frozen_server_holds_up_no_request_and_no_stop(cluster, tmp_path):
    with serve(tmp_path, database_url=cluster.url, threads=1, retrain_delay_seconds=3600) as server:
        offer(server, 0).raise_for_status()
        requests = 20 * [partial(identify, server, 0), partial(offer, server, 1)]
        requests.append(partial(server.client.get, "/health/ready"))
        server.client.timeout = 30  # Too short for them to wait in turn.
        with cluster.frozen(), ThreadPoolExecutor(len(requests)) as clients:
            assert set(clients.map(lambda send: fault(send()), requests)) == {(503, "database_unavailable")}
            assert server.client.get("/health/live").is_success
        recovered(server)
        assert (who(server, 0), who(server, 1)) == ("0", None)
        with cluster.frozen():
            server.process.send_signal(signal.SIGTERM)
            assert server.process.wait(30) == 0
        assert "Traceback" not in server.log.read_text()


@on_postgres
def test_a_restore_under_running_replicas_is_followed(start, postgres, database_url, tmp_path):
    programs = postgres.exec_driver_sql("SELECT setting FROM pg_config WHERE name = 'BINDIR'").scalar_one()
    target = ["--dbname", database_url.replace("+psycopg", "")]
    replicas = one, _ = start(), start()
    one.enrol("alice", 1)
    subprocess.run([f"{programs}/pg_dump", *target, "-Fc", "-f", tmp_path / "dump"], check=True)
    one.enrol("lost", 2)
    for replica in replicas:
        replica.service._upkeep.stop()
        assert replica.who(2) == "lost"
    options = ["--clean", "--single-transaction", tmp_path / "dump"]
    subprocess.run([f"{programs}/pg_restore", *target, *options], check=True)
    one.enrol("carol", 3)
    for replica in replicas:
        assert [replica.who(identity) for identity in (1, 2, 3)] == ["alice", None, "carol"]


@on_postgres
def test_pgbouncer_in_transaction_mode(postgres, database_url, new_folder, monkeypatch):
    as_if_large(monkeypatch)
    url, port, settings = make_url(database_url), free_port(), new_folder() / "pgbouncer.ini"
    login = f"user={url.username}" + (f" password={url.password}" if url.password else "")
    settings.write_text(
        f"[databases]\n* = host={url.host} port={url.port or 5432} {login}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
    )
    pooled = partial(run_replica, database_url=f"postgresql://any@127.0.0.1:{port}/{url.database}")
    with (
        listening([program("pgbouncer"), settings], port, user=UNPRIVILEGED),
        pooled(data_dir=settings.parent) as one,
        pooled(data_dir=settings.parent) as other,
        ThreadPoolExecutor(4) as clients,
    ):
        # Two ids race for each palm. Whichever wins has stored the very shot that `who` shows.
        offers = [
            partial(replica.offer, f"{palm}-{shot}", shots(palm, 5, shot))
            for palm in (1, 2, 4, 5)
            for shot, replica in enumerate((one, other))
        ]
        statuses = [reply.status_code for reply in clients.map(lambda offer: offer(), offers)]
        assert sorted(statuses) == 4 * [201] + 4 * [409]
        winners = [offer.args[0] for offer, status in zip(offers, statuses, strict=True) if status == 201]
        named = clients.map(lambda n: (one, other)[n % 2].who((1, 2, 4, 5)[n // 8]), range(32))
        assert list(named) == [winner for winner in winners for _ in range(8)]
        idle = "SELECT FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE state = 'idle' AND datname = %s"
        assert not postgres.exec_driver_sql(f"{idle} AND locktype = 'advisory'", (url.database,)).all()


def test_sockets_and_verified_tls(cluster, certificate):
    def encrypted(url):
        with closing(Database(url)) as database, database.connect() as connection:
            return connection.exec_driver_sql(
                "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
            ).scalar()

    cluster.stop("immediate")
    cluster.start("-c ssl=on -c ssl_cert_file={} -c ssl_key_file={}".format(*certificate))
    for url in (
        f"postgresql://postgres@{quote(str(cluster.folder), safe='')}:{cluster.port}/postgres",
        f"postgres://postgres:a/b?c%zz@/postgres?host={cluster.folder}&port={cluster.port}",
    ):
        assert encrypted(url) is False
    assert encrypted(f"{cluster.url}?sslmode=verify-full&sslrootcert={certificate[0]}") is True
    with pytest.raises(StorageError, match="certificate"):
        encrypted(f"{cluster.url}?sslmode=verify-full")
