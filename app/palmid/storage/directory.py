"""Finding subjects by a part of their id or of a value of their metadata.

Metadata may be encrypted, and no index may give it away, so a search reads everybody's. To make that quick,
the texts are kept once more, in lower case and many subjects to a page. Pages are encrypted like metadata.
"""

import heapq
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from palmid.storage import state
from palmid.storage.tables import directory, memberships, subjects

PAGES = 4096  # A change rewrites one, and a search pays for each. An id's checksum chooses its page.
BATCH = 100
FEW = 10_000  # Ids that one statement may name.
END = "\0"  # Of an id, and of its text. Neither an id nor a query can hold one.

_NUMBERED = directory.c.number.in_(bindparam("numbers", expanding=True))
_READ, _DELETE = (
    select(directory.c.number, directory.c.texts).where(_NUMBERED),
    delete(directory).where(_NUMBERED),
)


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text.casefold())


def count(connection: Connection, groups: Collection[str] = ()) -> int:
    if not groups:
        return state.read(connection).subjects
    members = func.count(memberships.c.subject_id.distinct()) if len(groups) > 1 else func.count()
    return connection.execute(select(members).where(memberships.c.name.in_(groups))).scalar_one()


def search(
    connection: Connection, query: str, *, groups: Collection[str], after: str | None, limit: int
) -> tuple[list[str], int]:
    """The first ids past `after`, by code point, of the subjects that hold `query`, and their number."""
    wanted, found = fold(query), list[str]()
    part = wanted.encode()
    with connection.execute(select(directory.c.texts).execution_options(yield_per=BATCH)) as pages:
        for page in pages.scalars():
            if part in page:
                found += [subject_id for subject_id, text in _entries(page.decode()) if wanted in text]
    if groups and found:
        members = select(memberships.c.subject_id).where(memberships.c.name.in_(groups))
        if len(found) <= FEW:
            members = members.where(memberships.c.subject_id.in_(found))
        found = [*set(found).intersection(connection.scalars(members).all())]
    return heapq.nsmallest(limit, (one for one in found if one > (after or ""))), len(found)


def change(connection: Connection, changes: Mapping[str, dict[str, Any] | None]) -> None:
    """Note the metadata of these subjects, or with None that they have gone."""
    numbers = {"numbers": [*{_number(subject_id) for subject_id in changes}]}
    pages: dict[int, dict[str, str]] = defaultdict(dict)
    pages |= {
        number: dict(_entries(page.decode())) for number, page in connection.execute(_READ, numbers).all()
    }
    for subject_id, metadata in changes.items():
        if metadata is None:
            pages[_number(subject_id)].pop(subject_id, None)
        else:
            pages[_number(subject_id)][subject_id] = _text(fold(subject_id), metadata)
    connection.execute(_DELETE, numbers)
    _write(
        connection,
        {number: "".join(map(_entry, page, page.values())).encode() for number, page in pages.items()},
    )


def mend(connection: Connection) -> None:
    """Make every page anew if anybody is left out, as after an upgrade."""
    if (connection.scalar(select(func.sum(directory.c.subjects))) or 0) == count(connection):
        return
    pages: dict[int, bytearray] = defaultdict(bytearray)
    everybody = select(subjects.c.id, subjects.c.folded_id, subjects.c.metadata)
    with connection.execute(everybody.execution_options(yield_per=10 * BATCH)) as rows:
        for subject_id, folded_id, metadata in rows:
            pages[_number(subject_id)] += _entry(subject_id, _text(folded_id, metadata)).encode()
    connection.execute(delete(directory))
    for number in sorted(pages):
        _write(connection, {number: bytes(pages.pop(number))})


def _write(connection: Connection, pages: Mapping[int, bytes]) -> None:
    if rows := [
        {"number": number, "subjects": page.count(END.encode()) // 2, "texts": page}
        for number, page in pages.items()
        if page
    ]:
        connection.execute(insert(directory), rows)


def _number(subject_id: str) -> int:
    return zlib.crc32(subject_id.encode()) % PAGES


def _entry(subject_id: str, text: str) -> str:
    return f"{subject_id}{END}{text}{END}"


def _entries(page: str) -> Iterator[tuple[str, str]]:
    parts = page.split(END)
    return zip(parts[:-1:2], parts[1::2], strict=True)


def _text(folded_id: str, metadata: dict[str, Any]) -> str:
    return "\n".join([folded_id, *map(fold, _values(metadata))]).replace(END, "\n")


def _values(item: object) -> Iterator[str]:
    """The texts and numbers in a JSON value. Field names are left out: everybody has the same."""
    if isinstance(item, dict | list):
        for inner in item.values() if isinstance(item, dict) else item:
            yield from _values(inner)
    elif item is not None and not isinstance(item, bool):
        yield str(item)
