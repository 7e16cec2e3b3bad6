"""Connections and transactions, and all that differs between SQLite and PostgreSQL."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError
from sqlalchemy.pool import ConnectionPoolEntry

__all__ = ["Connection", "Database", "SetupError", "StorageError"]

LOCK_SECONDS = 10
WRITE_LOCK = int.from_bytes(b"palmid")  # Any number would do that no other program on the database uses.

# Pages are small because each `tables.spacer` fills one.
SQLITE_PRAGMAS = """
    PRAGMA page_size = 1024;
    PRAGMA journal_mode = WAL;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA synchronous = FULL;
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
"""
# A server that stops answering must fail a request within seconds, not hang it.
POSTGRES_OPTIONS = {"connect_timeout": "3", "tcp_user_timeout": "5000", "keepalives_idle": "5"}
BEGIN_READ = {"sqlite": "BEGIN", "postgresql": "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"}
BEGIN_WRITE = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": f"""
        BEGIN ISOLATION LEVEL READ COMMITTED;
        SET LOCAL lock_timeout = '{LOCK_SECONDS}s';
        SET LOCAL idle_in_transaction_session_timeout = '60s';
        SELECT pg_advisory_xact_lock({WRITE_LOCK})
    """,
}


class SetupError(Exception):
    """The database cannot be used as configured, and waiting will not help."""


class StorageError(Exception):
    """The database is down, locked or full."""

    def __init__(self, cause: str, *, full: bool = False) -> None:
        super().__init__(cause)
        self.full = full


class Database:
    """Writers take turns, across all processes; readers see one moment and wait for nobody."""

    def __init__(self, url: str) -> None:
        parsed = _parse(url)
        self.name = Path(parsed.database or "palmid").stem
        self.file = Path(parsed.database or "").absolute() if parsed.get_backend_name() == "sqlite" else None
        self._engine = _sqlite(parsed, self.file) if self.file else _postgres(parsed)
        self._turn = threading.Lock()  # SQLite's own lock is polled, which is slow and unfair among threads.
        self._unscrubbed = True  # An earlier process may have died between a deletion and its scrub.

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection outside any transaction, which is enough for a single query."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            code = getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", None)
            raise StorageError(str(error.orig), full=code in ("SQLITE_FULL", "53100")) from error

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self.connect() as connection:
            connection.exec_driver_sql(BEGIN_READ[connection.dialect.name])
            yield connection

    @contextmanager
    def write(self, *, erasing: bool = False) -> Iterator[Connection]:
        """Commit all or nothing. With `erasing`, what was deleted then leaves the files too."""
        if not self._turn.acquire(timeout=LOCK_SECONDS):
            raise StorageError("another write is taking too long")
        try:
            with self.connect() as connection, writing(connection):
                yield connection
            self._unscrubbed |= erasing
        finally:
            self._turn.release()
        if erasing:
            self.scrub()

    def scrub(self, *, always: bool = False) -> None:
        """Empty SQLite's log, which holds deleted pages. If a reader is in the way, a later call does it."""
        if self.file is None:
            return
        with self._turn:
            if self._unscrubbed or always:
                self._unscrubbed = not _truncate_log(self.file)

    def close(self) -> None:
        self._engine.dispose()


@contextmanager
def writing(connection: Connection) -> Iterator[None]:
    connection.exec_driver_sql(BEGIN_WRITE[connection.dialect.name])
    yield
    connection.commit()


def _truncate_log(file: Path) -> bool:
    try:
        # Writers wait for as long as this does: long enough for a request's read, not for an export.
        with closing(sqlite3.connect(file, timeout=0.1)) as connection:
            busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    except sqlite3.OperationalError:
        return False
    return not busy


def _parse(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise SetupError("PALMID_DATABASE_URL is not a database URL.") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise SetupError("PALMID_DATABASE_URL must be sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME.")


def _engine(url: URL, **options: Any) -> Engine:
    # Transactions are begun by hand, above. The callers' thread pools bound the number of connections.
    return create_engine(
        url, isolation_level="AUTOCOMMIT", hide_parameters=True, pool_size=16, max_overflow=-1, **options
    )


def _sqlite(url: URL, file: Path) -> Engine:
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(mode=0o600)  # SQLite gives its log the same permissions.
    except OSError as error:
        raise SetupError(f"Cannot write the database {file}: {error.strerror}.") from error
    engine = _engine(url, connect_args={"timeout": LOCK_SECONDS})
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, entry: ConnectionPoolEntry) -> None:
    try:
        connection.executescript(SQLITE_PRAGMAS)
    except sqlite3.OperationalError:
        # Of processes that switch a new file to WAL together, SQLite refuses all but one without waiting.
        connection.executescript(f"BEGIN IMMEDIATE; COMMIT; {SQLITE_PRAGMAS}")
    (entry.info["sqlite_page_bytes"],) = connection.execute("PRAGMA page_size").fetchone()


def _postgres(url: URL) -> Engine:
    try:
        return _engine(url.set(query={**POSTGRES_OPTIONS, **url.query}))
    except ImportError as error:
        raise SetupError("PostgreSQL needs its driver: install palmid with its extra 'postgres'.") from error
