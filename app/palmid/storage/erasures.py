"""What has been erased or revoked, so that older data cannot bring it back.

Each sample and key gets a mark that stays with it through renames, exports and backups. Only marks are
kept here, and none is ever taken out: what an admin brings back gets a new one.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, bindparam, func, insert, select, update

from palmid.storage.tables import MARK_BYTES, audit, erasures, keys, new_mark, palms, samples

BATCH = 2000

# Release 0.1.0 kept no marks. Its audit entries tell instead, as it could not rename anybody.
_UNMARKED = select(audit.c.subject_id, audit.c.detail).where(audit.c.kept_from.is_(None))
_AMONG = select(erasures.c.mark, erasures.c.whole).where(
    erasures.c.mark.in_(bindparam("marks", expanding=True))
)
_SINCE = select(erasures).where(erasures.c.id >= bindparam("first")).order_by(erasures.c.id)


class Entry(NamedTuple):
    id: int
    mark: bytes
    whole: bool  # The subject went with this sample.


def first_mark(subject_id: str, digest: bytes) -> bytes:
    """The mark of an image's first enrolment under an id. A folder, or an export of 0.1.0, gives it too."""
    return hashlib.sha256(b"sample" + digest + subject_id.encode()).digest()[:MARK_BYTES]


def used(connection: Connection, marks: Collection[bytes]) -> set[bytes]:
    """Those of the marks that a sample has, or had."""
    return {*among(connection, marks), *owners(connection, marks)}


def among(connection: Connection, marks: Collection[bytes]) -> dict[bytes, bool]:
    """Those of the marks that were erased, each with whether its subject was."""
    return dict(connection.execute(_AMONG, {"marks": list(marks)}).all())


def owners(connection: Connection, marks: Collection[bytes] | None = None) -> dict[bytes, str]:
    """The subjects who hold these marks now, or any."""
    statement = select(samples.c.mark, palms.c.subject_id).join(palms)
    if marks is not None:
        statement = statement.where(samples.c.mark.in_(marks))
    return dict(connection.execute(statement).all())


def of_samples(connection: Connection, sample_ids: Sequence[int]) -> dict[int, bytes]:
    statement = select(samples.c.id, samples.c.mark).where(samples.c.id.in_(sample_ids))
    return dict(connection.execute(statement).all())


def add(connection: Connection, marks: Mapping[bytes, bool]) -> None:
    items = iter(marks.items())
    while batch := dict(islice(items, BATCH)):
        known = among(connection, batch)
        if rows := [{"mark": mark, "whole": whole} for mark, whole in batch.items() if mark not in known]:
            connection.execute(insert(erasures), rows)


def since(connection: Connection, first_id: int = 0) -> list[Entry]:
    return [Entry(*row) for row in connection.execute(_SINCE, {"first": first_id})]


def erased_unmarked(connection: Connection, subject_ids: Collection[str], after: datetime) -> set[str]:
    # Without `action` in the query, or SQLite would read every erasure in place of these subjects' entries.
    statement = _UNMARKED.add_columns(audit.c.action).where(
        audit.c.subject_id.in_(subject_ids), audit.c.at > after
    )
    return {entry.subject_id for entry in connection.execute(statement) if entry.action == "delete_subject"}


def unmarked(live: Connection, backup: Connection) -> dict[bytes, bool]:
    """The marks in a backup of what release 0.1.0 went on to erase or revoke."""
    later = _UNMARKED.where(audit.c.id > (backup.scalar(select(func.max(audit.c.id))) or 0))
    ids = {entry.subject_id for entry in live.execute(later.filter_by(action="delete_subject"))}
    names = {entry.detail for entry in live.execute(later.filter_by(action="revoke_key"))}
    marks = {key.mark: False for key in backup.execute(select(keys.c.mark, keys.c.name)) if key.name in names}
    for mark, subject_id in owners(backup).items() if ids else ():
        if subject_id in ids and not owners(live, [mark]):  # Or they have enrolled afresh with that image.
            marks[mark] = True
    return marks


def returned_samples(connection: Connection) -> dict[str, dict[int, bool]]:
    """The erased samples that are here, by subject, each with whether the subject was erased."""
    found: dict[str, dict[int, bool]] = defaultdict(dict)
    statement = select(palms.c.subject_id, samples.c.id, erasures.c.whole).select_from(samples).join(palms)
    for subject_id, sample_id, whole in connection.execute(statement.join(erasures, _erased(samples))):
        found[subject_id][sample_id] = whole
    return found


def returned_keys(connection: Connection) -> Sequence[int]:
    return _returned(connection, keys)


def pardon_samples(connection: Connection) -> None:
    _mark_anew(connection, samples)


def pardon_keys(connection: Connection) -> None:
    _mark_anew(connection, keys)


def _erased(table: Table) -> ColumnElement[bool]:
    return table.c.mark == erasures.c.mark


def _returned(connection: Connection, table: Table) -> Sequence[int]:
    return connection.scalars(select(table.c.id).join(erasures, _erased(table))).all()


def _mark_anew(connection: Connection, table: Table) -> None:
    if rows := [{"row": row_id, "mark": new_mark()} for row_id in _returned(connection, table)]:
        connection.execute(update(table).where(table.c.id == bindparam("row")), rows)
