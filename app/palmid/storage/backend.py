"""What the two kinds of database have in common."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, Self

from sqlalchemy import Connection, Engine

LOCK_SECONDS = 10

# Transactions are begun by hand. The callers' thread pools bound the number of connections.
ENGINE_OPTIONS: dict[str, Any] = {
    "isolation_level": "AUTOCOMMIT",
    "hide_parameters": True,
    "pool_size": 16,
    "max_overflow": -1,
}


class SetupError(Exception):
    """The database cannot be used as configured, and waiting will not help."""


class StorageError(Exception):
    """The database is down, locked or full."""

    def __init__(self, cause: str, *, full: bool = False) -> None:
        super().__init__(cause)
        self.full = full

    @classmethod
    def of(cls, error: BaseException | None) -> Self:
        """From a driver's error."""
        code = getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None)
        return cls(str(error), full=code in ("SQLITE_FULL", "53100"))


class Backend(Protocol):
    engine: Engine
    begin_read: str

    def connect(self, seconds: float | None) -> AbstractContextManager[Connection]:
        """A connection on which each statement is answered within `seconds`, or fails."""

    def fetch(self, statement: str, parameters: Sequence[object], seconds: float, *, anew: bool) -> list[Any]:
        """The rows of one query, straight from the driver."""

    def writing(self, connection: Connection) -> AbstractContextManager[None]:
        """A transaction under the write lock. It raises if its commit is not in the database after all."""

    def close(self) -> None: ...
