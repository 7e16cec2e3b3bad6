"""Telling whether SQLite's log still belongs to its file.

SQLite lays the log over whatever the file holds. After a backup has been copied over the file in place,
that gives a damaged mixture, which takes writes and loses them. By its times and size such a copy looks like
another process's checkpoint, so writes are counted, in two spare fields of the database's header: a
checkpoint leaves the file at a count that the log has passed through.
"""

import os
import sqlite3
from contextlib import ExitStack, closing
from typing import NamedTuple
from urllib.parse import quote

from palmid.storage.backend import LOCK_SECONDS

WRAP = 2**31


class Header(NamedTuple):
    user_version: int  # The count of writes,
    application_id: int  # and what it was when the log began.
    schema_version: int  # A copy made by VACUUM has the same count, but other pages.

    @classmethod
    def of(cls, connection: sqlite3.Connection) -> "Header":
        return cls(*(connection.execute(f"PRAGMA {name}").fetchall()[0][0] for name in cls._fields))


def connect(path: str, options: str = "mode=rw") -> sqlite3.Connection:
    """It makes no file: one that has gone must not come back empty."""
    uri = f"file:{quote(os.fsencode(path))}?{options}"
    return sqlite3.connect(uri, LOCK_SECONDS, uri=True, check_same_thread=False)


def count_write(connection: sqlite3.Connection, *, begins_log: bool) -> None:
    count = Header.of(connection).user_version
    connection.execute(f"PRAGMA user_version = {(count + 1) % WRAP}")
    if begins_log:
        connection.execute(f"PRAGMA application_id = {count}")


def is_foreign(both: sqlite3.Connection, path: str) -> bool:
    """Whether the log that `both` reads is another file's.

    Truncate such a log: a deleted one is still written to the file on closing.
    The file can be read again once every connection to it has been closed.
    """
    with closing(connect(path, "mode=ro&immutable=1")) as file_alone, ExitStack() as at_last:
        at_last.callback(both.rollback)
        for connection in (both, file_alone):
            connection.execute("PRAGMA writable_schema = ON")  # Reads a header that overstates the size.
        both.execute("PRAGMA shrink_memory")
        both.execute("BEGIN")  # No checkpoint can pass this reader.
        logged, filed = Header.of(both), Header.of(file_alone)
        both.execute("PRAGMA writable_schema = RESET")
        reached, last = ((header.user_version - logged.application_id) % WRAP for header in (filed, logged))
        if reached <= last and filed.schema_version == logged.schema_version:
            return False
        return not _is_sound(both)  # A migration and SQLite's own `.restore` come this far too.


def _is_sound(connection: sqlite3.Connection) -> bool:
    try:
        whole = connection.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
        return whole and not connection.execute("PRAGMA foreign_key_check").fetchall()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith("SQLITE_CORRUPT"):
            return False
        raise
