"""Finding subjects by their id or a value of their metadata."""

import unicodedata
from collections.abc import Collection, Iterator

from sqlalchemy import ColumnElement, Connection, Text, cast, func, select, true

from palmid.storage import standings, state
from palmid.storage.sealed import keyring_of
from palmid.storage.tables import memberships, subjects

BATCH = 2000


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text.casefold())


def count(connection: Connection, groups: Collection[str] = ()) -> int:
    if not groups:
        return state.read(connection).subjects
    members = select(func.count(memberships.c.subject_id.distinct())).where(memberships.c.name.in_(groups))
    return connection.execute(members).scalar_one()


def search(
    connection: Connection, query: str, *, groups: Collection[str], after: str | None, limit: int
) -> tuple[list[str], int]:
    """The first ids past `after` of the subjects that hold `query`, and the number of all that do.

    Metadata may be encrypted, and no index may give it away, so every subject's is read.
    """
    wanted, found, total = fold(query), list[str](), 0
    later = subjects.c.id > after if after else true()  # The database has its own order of text.
    statement = select(subjects.c.id, subjects.c.folded_id, subjects.c.metadata, later)
    possible = true() if keyring_of(connection.dialect).key_id else _may_hold(wanted)
    statement = statement.where(standings.within(subjects.c.id, groups), possible).order_by(subjects.c.id)
    with connection.execute(statement.execution_options(yield_per=BATCH)) as rows:
        for subject_id, folded_id, metadata, is_later in rows:
            if wanted in folded_id or (metadata and wanted in fold("\n".join(_values(metadata)))):
                total += 1
                if is_later and len(found) < limit:
                    found.append(subject_id)
    return found, total


def _may_hold(wanted: str) -> ColumnElement[bool]:
    """A quick test that misses nobody. Stored JSON is ASCII: any other letter is an escape, and passes."""
    # In a Turkish locale, PostgreSQL's "I" is no capital "i".
    text = cast(subjects.c.metadata, Text().with_variant(Text(collation="C"), "postgresql"))
    in_id = subjects.c.folded_id.contains(wanted, autoescape=True)
    return in_id | text.icontains(wanted, autoescape=True) | text.contains("\\", autoescape=True)


def _values(item: object) -> Iterator[str]:
    """The texts and numbers in a JSON value. Field names are left out: everybody has the same."""
    if isinstance(item, dict | list):
        for inner in item.values() if isinstance(item, dict) else item:
            yield from _values(inner)
    elif item is not None and not isinstance(item, bool):
        yield str(item)
