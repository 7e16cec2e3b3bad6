"""A PostgreSQL server, which may fail over, freeze, or stand behind PgBouncer.

PgBouncer's transaction mode gives each transaction another session. So nothing may outlast a transaction:
no prepared statement, no SET without LOCAL, no session lock.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL, Connection, create_engine, event

from palmid.storage.backend import ENGINE_OPTIONS, LOCK_SECONDS, SetupError, StorageError

WRITE_LOCK = int.from_bytes(b"palmid")  # Any number would do that no other program on the database uses.
PAUSE_SECONDS = 1  # After a silence all fail at once, or each request in a queue would wait in its turn.
DEFAULTS = {
    "connect_timeout": "3",
    "tcp_user_timeout": "5000",
    "keepalives_idle": "5",
    "client_encoding": "UTF8",
    "target_session_attrs": "primary",  # A standby lags, and would answer for a deleted palm.
}


class Postgres:
    begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    begin_write = f"""
        BEGIN ISOLATION LEVEL READ COMMITTED;
        SET LOCAL lock_timeout = '{LOCK_SECONDS}s';
        SET LOCAL idle_in_transaction_session_timeout = '60s';
        SELECT pg_advisory_xact_lock({WRITE_LOCK})
    """

    def __init__(self, url: URL, hosts: str) -> None:
        """`hosts` is the part of a URL that libpq reads better: several hosts, or a socket's folder."""
        place = {name: str(value) for name, value in _parse_hosts(hosts).items()}
        url = url.set(drivername="postgresql+psycopg", query={**DEFAULTS, **url.query})
        self.engine = create_engine(url, **ENGINE_OPTIONS)
        self._paused_until = 0.0
        event.listen(self.engine, "do_connect", lambda _, __, ___, options: self._open(place | options))

    @contextmanager
    def connect(self, seconds: float | None) -> Iterator[Connection]:
        if time.monotonic() < self._paused_until:
            raise StorageError("the database is not answering")
        with self.engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            driver.seconds = seconds
            yield connection

    def fetch(self, statement: str, parameters: Sequence[object], seconds: float, *, anew: bool) -> list[Any]:
        with self.connect(seconds) as connection:
            driver: Any = connection.connection.driver_connection
            try:
                return list(driver.execute(statement.replace("?", "%s"), parameters, binary=True).fetchall())
            except psycopg.Error as error:
                connection.invalidate()
                self.engine.dispose()  # After a failover the pool's other connections are dead too.
                raise StorageError.of(error) from error

    @contextmanager
    def writing(self, connection: Connection) -> Iterator[None]:
        connection.exec_driver_sql(self.begin_write)
        yield
        connection.commit()

    def close(self) -> None:
        self.engine.dispose()

    def pause(self) -> None:
        self._paused_until = time.monotonic() + PAUSE_SECONDS

    def _open(self, options: dict[str, Any]) -> "_Impatient":
        began = time.monotonic()
        try:
            driver = _Impatient.connect(**options, prepare_threshold=None)
        except psycopg.OperationalError:
            if time.monotonic() - began > PAUSE_SECONDS:
                self.pause()
            raise
        driver.server = self
        if (encoding := driver.info.parameter_status("server_encoding")) != "UTF8":
            driver.close()
            raise SetupError(
                f"The database's encoding is {encoding}, which cannot hold every name. palmid needs UTF8: "
                "make one with `createdb --encoding UTF8 --template template0`."
            )
        return driver


class _Impatient(psycopg.Connection[Any]):
    """libpq waits for ever on a server that is frozen, since its kernel keeps the connection alive."""

    server: Postgres
    seconds: float | None = LOCK_SECONDS

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        options.setdefault("timeout", self.seconds)
        try:
            return super().wait(gen, *arguments, **options)
        except psycopg.errors._WaitTimeout:
            self.server.pause()
            self.pgconn.finish()  # SQLAlchemy then drops the pool's other connections too.
            raise psycopg.OperationalError(f"no answer within {self.seconds} seconds") from None


def _parse_hosts(hosts: str) -> dict[str, Any]:
    try:
        return conninfo_to_dict(f"postgresql://{hosts}")
    except psycopg.ProgrammingError:  # Its message may quote part of a password.
        raise SetupError("PALMID_DATABASE_URL has a host that cannot be read.") from None
