"""A SQLite file, which may be deleted, replaced or copied over while it is open."""

import logging
import os
import sqlite3
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, create_engine, event
from sqlalchemy.pool import ConnectionPoolEntry, QueuePool

from palmid.storage import sqlite_log
from palmid.storage.backend import ENGINE_OPTIONS, SetupError, StorageError

log = logging.getLogger(__name__)

OLDEST = (3, 35)  # For RETURNING.
# Pages are small because each `tables.spacer` fills one.
PRAGMAS = """
    PRAGMA page_size = 1024;
    PRAGMA journal_mode = WAL;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA synchronous = FULL;
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
"""


class Sqlite:
    begin_read = "BEGIN"

    def __init__(self, file: Path) -> None:
        if sqlite3.sqlite_version_info < OLDEST:
            raise SetupError(
                f"palmid needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}. "
                "Use a newer Python build, or PostgreSQL."
            )
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file.touch(mode=0o600)  # SQLite gives its log the same permissions.
        except OSError as error:
            raise SetupError(f"Cannot write the database {file}: {error.strerror}.") from error
        self.file = file
        self._path = str(file.resolve())  # SQLite keeps its log beside the target of a link.
        self._opened: _OpenFile | None = None
        self._was_open = False
        self._discards = 0
        self._opening = threading.RLock()
        self.engine = create_engine("sqlite://", creator=self._open, poolclass=QueuePool, **ENGINE_OPTIONS)
        event.listen(self.engine, "connect", _note_page_size)

    @contextmanager
    def connect(self, seconds: float | None) -> Iterator[Connection]:
        """A connection to the file that has the database's name now. Only its lock is ever waited for."""
        opened = self._follow()
        with self.engine.connect() as connection:
            connection.info["sqlite_file"] = opened
            try:
                yield connection
            finally:
                if opened is not self._opened:  # Its pool is gone, and would never close it.
                    connection.invalidate()

    def fetch(self, statement: str, parameters: Sequence[object], seconds: float, *, anew: bool) -> list[Any]:
        """On a connection of the file's own: SQLAlchemy's pool takes longer than the query."""
        opened = self._opened
        if anew or not (opened and opened.readers):  # A new reader must not meet another file's log.
            opened = self._follow()
        try:
            reader = opened.take_reader() or self._open()
            try:
                return reader.execute(statement, parameters).fetchall()
            finally:
                opened.readers.append(reader)
                if opened is not self._opened:
                    opened.close_readers()
        except sqlite3.Error as error:
            raise StorageError.of(error) from error

    @contextmanager
    def writing(self, connection: Connection) -> Iterator[None]:
        driver: Any = connection.connection.dbapi_connection
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        changes, begins_log, discards = driver.total_changes, not self._has_log(), self._discards
        yield
        if driver.total_changes != changes:
            try:
                sqlite_log.count_write(driver, begins_log=begins_log)
            except sqlite3.Error as error:
                raise StorageError.of(error) from error
        connection.commit()
        if connection.info["sqlite_file"].is_in_place():
            self._follow()  # A copy may have been written over it.
        if not connection.info["sqlite_file"].is_in_place() or discards != self._discards:
            raise StorageError(f"{self.file} was replaced during a write")

    def scrub(self) -> None:
        """Empty the log. It holds deleted pages."""
        if self._has_log():
            with self._opening, suppress(StorageError, sqlite3.OperationalError):
                self._follow().empty_log()

    def close(self) -> None:
        with self._opening:
            self.engine.dispose()
            opened, self._opened = self._opened, None
            if opened:
                opened.close()

    def _has_log(self) -> bool:
        return bool(_size(f"{self._path}-wal"))

    def _follow(self) -> "_OpenFile":
        if (opened := self._opened) and opened.is_untouched():
            return opened
        with self._opening:
            if not (self._opened and self._opened.is_untouched()):
                try:
                    self._reopen()
                except (OSError, sqlite3.Error) as error:
                    raise StorageError.of(error) from error
            assert self._opened
            return self._opened

    def _reopen(self) -> None:
        """Drop every cached page. Mostly this follows another process's checkpoint, which looks the same."""
        if self._was_open and not _size(self._path):
            raise StorageError(f"{self.file} is missing or empty")  # Perhaps a copy is about to fill it.
        if self._opened and not self._opened.is_in_place():
            log.warning("The database file or its log was replaced. What is there now is used.")
            self._opened.withdraw_log()
            self.close()
        self.engine.dispose()
        with ExitStack() as unless_opened:
            # Even if this fails, let go of the log's index, which knows the old file's size.
            unless_opened.callback(self.close)
            self._make_way_for_copy()
            connection = self._open()
            unless_opened.callback(connection.close)
            opened = _OpenFile(self._path, connection)
            unless_opened.pop_all()
        self.close()  # Only now, or that index would be made anew, for which a full disk has no room.
        self._opened = opened
        self._was_open = True

    def _make_way_for_copy(self) -> None:
        with closing(sqlite_log.connect(self._path)) as connection:
            if self._has_log() and sqlite_log.is_foreign(connection, self._path):
                log.warning("The database file was copied over. The copy is used from now on.")
                os.truncate(f"{self._path}-wal", 0)
                self._discards += 1
                self.close()
            elif connection.execute("PRAGMA journal_mode").fetchall() != [("wal",)]:
                self.close()  # As after VACUUM INTO. The switch to WAL would wait for our own connections.

    def _open(self) -> sqlite3.Connection:
        connection = sqlite_log.connect(self._path)
        try:
            _configure(connection)
        except sqlite3.Error:
            connection.close()
            raise
        return connection


class _OpenFile:
    """One file with its log. Holding them open keeps their inode numbers from being used again."""

    def __init__(self, path: str, connection: sqlite3.Connection) -> None:
        self._path, self._connection = path, connection
        self._identity, self._written = _identity(path), _version(path)
        self._emptying = False
        self.readers: list[sqlite3.Connection] = []  # The idle ones.
        pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ((size,),) = connection.execute(pages).fetchall()  # A read opens the log.
        if not _size(f"{path}-wal") and _size(path) < size:
            raise StorageError(f"{path} is cut short: is it being copied?")
        self._log = {name: _identity(name) for name in (f"{path}-wal", f"{path}-shm")}
        if not all(self._log.values()):  # This process shares a deleted one until it has let go of it.
            raise StorageError(f"the log of {path} was deleted while it was being read")
        # Writers wait for as long as `empty_log` does: long enough for a request's read, not for an export.
        connection.execute("PRAGMA busy_timeout = 100").fetchall()
        self._log_descriptor = os.open(f"{path}-wal", os.O_WRONLY)  # It may lose its name.

    def is_in_place(self) -> bool:
        return self._file_is_in_place() and self._log_is_in_place()

    def is_untouched(self) -> bool:
        """Whether it is in place, and only `empty_log` has written to it."""
        if self._emptying:
            return self.is_in_place()
        return _version(self._path) == self._written and self._log_is_in_place()

    def empty_log(self) -> None:
        self._emptying = True
        try:
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        finally:
            if (version := _version(self._path))[:2] == self._identity:
                self._written = version
            self._emptying = False

    def withdraw_log(self) -> None:
        """SQLite finds a log by its name, and would apply the old file's to the new one."""
        with suppress(sqlite3.Error):
            if self._file_is_in_place() and sqlite_log.is_foreign(self._connection, self._path):
                os.ftruncate(self._log_descriptor, 0)
            self.empty_log()  # Into the old file, which may have been kept under another name.
        with _alone_in(Path(self._path).parent):  # Another replica may be making the new file's log.
            for name, identity in self._log.items():
                if identity and _identity(name) == identity:
                    Path(name).unlink()

    def take_reader(self) -> sqlite3.Connection | None:
        try:
            return self.readers.pop()
        except IndexError:
            return None

    def close_readers(self) -> None:
        while reader := self.take_reader():
            reader.close()

    def close(self) -> None:
        self.close_readers()
        os.close(self._log_descriptor)
        self._connection.close()

    def _file_is_in_place(self) -> bool:
        return _identity(self._path) == self._identity

    def _log_is_in_place(self) -> bool:
        """SQLite goes on writing to a deleted log, which no crash would leave behind."""
        return all(_identity(name) == identity for name, identity in self._log.items())


def _version(path: str) -> tuple[int, ...]:
    """Empty if there is no such file."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return ()
    return status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size


def _identity(path: str) -> tuple[int, ...]:
    return _version(path)[:2]


def _size(path: str) -> int:
    return version[-1] if (version := _version(path)) else 0


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    assert sys.platform != "win32"  # There an open file cannot be replaced.
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _configure(connection: sqlite3.Connection) -> None:
    try:
        connection.executescript(PRAGMAS)
    except sqlite3.OperationalError:
        # Of processes that switch a new file to WAL together, SQLite refuses all but one without waiting.
        connection.executescript(f"BEGIN IMMEDIATE; COMMIT; {PRAGMAS}")


def _note_page_size(connection: sqlite3.Connection, entry: ConnectionPoolEntry) -> None:
    (entry.info["sqlite_page_bytes"],) = connection.execute("PRAGMA page_size").fetchone()
