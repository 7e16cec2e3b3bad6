"""Connections and transactions, alike on SQLite and PostgreSQL."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sqlalchemy import URL, Connection, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError

from palmid.encryption import Keyring
from palmid.sharing import Lock
from palmid.storage import sealed
from palmid.storage.backend import LOCK_SECONDS, Backend, SetupError, StorageError
from palmid.storage.sqlite import Sqlite

__all__ = ["Connection", "Database", "SetupError", "StorageError"]

# How long a server may take over a lone query, and over each statement of a transaction.
QUERY_SECONDS = 5
STATEMENT_SECONDS = LOCK_SECONDS + QUERY_SECONDS

HOSTS = re.compile(r"postgres[\w+]*://(?:[^:/]*(?::[^@]*)?@)?(?P<hosts>[^/?]*)")


class Database:
    """Writers take turns, across all processes; readers see one moment and wait for nobody."""

    def __init__(self, url: str, keyring: Keyring | None = None) -> None:
        parsed, hosts = _parse(url)
        self.name = Path(parsed.database or "palmid").stem
        self.file = Path(parsed.database or "").absolute() if parsed.get_backend_name() == "sqlite" else None
        if self.file:
            _refuse_to_strand(self.file)
        self._backend: Backend = Sqlite(self.file) if self.file else _postgres(parsed, hosts)
        self.keyring = keyring or Keyring()
        sealed.attach(self._backend.engine, self.keyring)
        # Two servers may each have a database of this name.
        place = repr(
            [parsed.database, hosts, *(parsed.query.get(name) for name in ("host", "port", "service"))]
        )
        self.installation = (
            self.file.name if self.file else f"{self.name}-{hashlib.sha256(place.encode()).hexdigest()[:8]}"
        )
        self.keep_erasures: Callable[[], bool] = lambda: False  # Says whether it erased anything itself.
        self._turn = Lock()  # SQLite's own lock is polled, which is slow and unfair.

    def folder(self, data_dir: Path) -> Path:
        """Where the files that go with this database are kept."""
        return self.file.parent if self.file else data_dir

    @contextmanager
    def connect(self, seconds: float | None = QUERY_SECONDS) -> Iterator[Connection]:
        """A connection outside any transaction, which is enough for a single query."""
        try:
            with self._backend.connect(seconds) as connection:
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            raise StorageError.of(error.orig) from error

    def fetch(self, statement: str, *parameters: object, anew: bool = True) -> list[Any]:
        """The rows of one query in plain SQL, with `?` for each parameter. Sealed values stay sealed.

        Without `anew`, it does not look whether a SQLite file has been replaced since the last query.
        """
        try:
            return self._backend.fetch(statement, parameters, QUERY_SECONDS, anew=anew)
        except DBAPIError as error:
            raise StorageError.of(error.orig) from error

    @contextmanager
    def read(self, *, patient: bool = False) -> Iterator[Connection]:
        """See one moment. With `patient`, a statement may take any time."""
        with self.connect(None if patient else STATEMENT_SECONDS) as connection:
            connection.exec_driver_sql(self._backend.begin_read)
            yield connection

    @contextmanager
    def write(self, *, erasing: bool = False, patient: bool = False) -> Iterator[Connection]:
        """Commit all or nothing. With `erasing`, what was deleted then leaves the files too."""
        if not self._turn.acquire(timeout=LOCK_SECONDS):
            raise StorageError("another write is taking too long")
        try:
            with self.connect(None if patient else STATEMENT_SECONDS) as connection, self.writing(connection):
                yield connection
        finally:
            self._turn.release()
        if erasing:
            self.scrub()

    def writing(self, connection: Connection) -> AbstractContextManager[None]:
        return self._backend.writing(connection)

    def scrub(self) -> None:
        """Make erasures last, and empty SQLite's log, which holds deleted pages.

        If a reader or an outage is in the way, a later call does it.
        """
        with suppress(StorageError):
            self.keep_erasures()
        if isinstance(self._backend, Sqlite):
            with self._turn:
                self._backend.scrub()

    def close(self) -> None:
        self._backend.close()


def _parse(text: str) -> tuple[URL, str]:
    """Return the URL, and apart from it PostgreSQL's hosts, of which SQLAlchemy can read only one."""
    if found := HOSTS.match(text):
        text = text[: found.start("hosts")] + text[found.end("hosts") :]
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise SetupError("PALMID_DATABASE_URL is not a database URL.") from None
    if found:
        return url, found["hosts"]
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise SetupError(
            "PALMID_DATABASE_URL must be sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME."
        )
    if "?" in text:
        raise SetupError("PALMID_DATABASE_URL takes no options for SQLite. Write a ? in the path as %3F.")
    return url, ""


def _refuse_to_strand(file: Path) -> None:
    """Release 0.1.0 read the data folder's name as part of a URL, and so kept some databases elsewhere."""
    former = Path(unquote(str(file).partition("?")[0]))
    with suppress(OSError):
        if file.name == "palmid.db" and not file.exists() and former.is_file():
            raise SetupError(
                f"There is no {file}, but palmid 0.1.0 kept this folder's gallery in {former}. Move that"
                " file here, with its -wal file if it has one. For a new gallery, make an empty file here."
            )


def _postgres(url: URL, hosts: str) -> Backend:
    try:
        from palmid.storage.postgres import Postgres
    except ImportError as error:
        raise SetupError("PostgreSQL needs its driver: install palmid with its extra 'postgres'.") from error
    return Postgres(url, hosts)
