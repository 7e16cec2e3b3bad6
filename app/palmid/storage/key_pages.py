"""The gallery's entries, many to a row, so that a start need not read every template.

Pages are derived from the samples, and any may be missing. Page `n` holds those whose id // SIZE is `n`.
It exists only while some sample has a higher id, so no new sample can belong in it.
"""

from collections.abc import Collection
from contextlib import suppress

from sqlalchemy import Connection, Integer, bindparam, delete, func, insert, select

from palmid.storage.sealed import UnreadableError
from palmid.storage.tables import key_pages, samples

SIZE = 512

_LAST_ID = select(func.coalesce(func.max(samples.c.id), 0)).scalar_subquery()
_ENTRIES = select(key_pages.c.entries).where(key_pages.c.number == bindparam("number"))
_COUNT = select(func.count()).select_from(key_pages).scalar_subquery()
_PROGRESS = select(_LAST_ID, _COUNT)
_DISCARD = delete(key_pages).where(key_pages.c.number.in_(bindparam("numbers", expanding=True)))
_DISCARD_UNFILLED = delete(key_pages).where(
    key_pages.c.number >= _LAST_ID // bindparam("size", type_=Integer)
)


def ids(number: int) -> range:
    return range(number * SIZE, (number + 1) * SIZE)


def numbers(connection: Connection) -> range:
    """Of every page that may have samples. The last is never stored."""
    return range(connection.execute(select(_LAST_ID)).scalar_one() // SIZE + 1)


def missing(connection: Connection) -> list[int]:
    last_id, count = connection.execute(_PROGRESS).one()
    if count == last_id // SIZE:
        return []
    return sorted(set(range(last_id // SIZE)) - set(connection.scalars(select(key_pages.c.number))))


def read(connection: Connection, number: int) -> bytes | None:
    """A damaged page is as good as none."""
    with suppress(UnreadableError):
        entries: bytes | None = connection.scalar(_ENTRIES, {"number": number})
        return entries
    return None


def add(connection: Connection, number: int, entries: bytes) -> None:
    connection.execute(insert(key_pages), {"number": number, "entries": entries})


def discard(connection: Connection, sample_ids: Collection[int]) -> None:
    """Call this after deleting or changing samples, in the same transaction."""
    connection.execute(_DISCARD, {"numbers": list({each // SIZE for each in sample_ids})})
    connection.execute(_DISCARD_UNFILLED, {"size": SIZE})
