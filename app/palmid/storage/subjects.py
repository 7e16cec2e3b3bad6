"""Subjects, with their palms and samples."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, true, update

from palmid.storage import audit, directory, erasures, key_pages, standings, state, tables
from palmid.storage.directory import fold
from palmid.storage.records import NewPalm, NewSubject, Palm, Place, Sample, Subject
from palmid.storage.tables import new_mark, now, palms, renames, rois, samples, subjects, tombstones

_METADATA = select(subjects.c.metadata).where(subjects.c.id == bindparam("id"))  # A search asks this.
_ADD_PALM = insert(palms).returning(palms.c.id)


def find(connection: Connection, subject_id: str) -> Subject | None:
    return next(iter(_select(connection, subjects.c.id == subject_id, limit=1)), None)


def with_ids(connection: Connection, subject_ids: Sequence[str]) -> list[Subject]:
    """Those that exist, in the order given."""
    found = {
        one.subject_id: one for one in _select(connection, subjects.c.id.in_(subject_ids), len(subject_ids))
    }
    return [found[subject_id] for subject_id in subject_ids if subject_id in found]


def page(
    connection: Connection, *, after: str | None, limit: int, groups: Collection[str] = ()
) -> list[Subject]:
    """Subjects in the order of their ids. With `groups`, only their members."""
    if groups:  # By their own index: a few members may be far apart among the subjects.
        members = {one for group in groups for one in standings.members(connection, group, after, limit)}
        return _select(connection, subjects.c.id.in_(members), limit)
    return _select(connection, subjects.c.id > after if after else true(), limit)


def metadata(connection: Connection, subject_id: str) -> dict[str, Any] | None:
    found: dict[str, Any] | None = connection.scalar(_METADATA, {"id": subject_id})
    return found


def digests(connection: Connection, subject_id: str) -> dict[bytes, Place]:
    """Where each of a subject's images is, by the image's digest."""
    rows = connection.execute(
        select(samples.c.digest, palms.c.id, samples.c.id).join(palms).where(palms.c.subject_id == subject_id)
    )
    return {digest: Place(palm_id, sample_id) for digest, palm_id, sample_id in rows}


def taken(connection: Connection, subject_ids: Collection[str]) -> set[str]:
    return set(connection.scalars(select(subjects.c.id).where(subjects.c.id.in_(subject_ids))))


def add(connection: Connection, newcomers: Sequence[NewSubject], new: Sequence[NewPalm]) -> list[int]:
    """Store samples, and those of their subjects who are new. Return the palms' ids."""
    revision = state.gallery_changed(connection, subjects=len(newcomers))
    if rows := [
        {"id": id, "folded_id": fold(id), "metadata": metadata, "created_at": created_at or now()}
        for id, metadata, _, created_at, _ in newcomers
    ]:
        connection.execute(insert(subjects), rows)
        standings.add(connection, newcomers, revision)
        directory.change(connection, {one.subject_id: one.metadata for one in newcomers})
    palm_ids = [palm.id or _add_palm(connection, palm) for palm in new]
    _add_samples(connection, zip(palm_ids, new, strict=True), revision)
    return palm_ids


def _add_palm(connection: Connection, palm: NewPalm) -> int:
    return int(connection.execute(_ADD_PALM, {"subject_id": palm.subject_id, "hand": palm.hand}).scalar_one())


def _add_samples(connection: Connection, new: Iterable[tuple[int, NewPalm]], revision: int) -> None:
    rows: list[dict[str, Any]] = [
        sample._asdict()
        | {
            "palm_id": palm_id,
            "revision": revision,
            "created_at": sample.created_at or now(),
            "mark": sample.mark or erasures.first_mark(palm.subject_id, sample.digest),
        }
        for palm_id, palm in new
        for sample in palm.samples
    ]
    used, pngs = erasures.used(connection, [row["mark"] for row in rows]), {}
    for row in rows:
        if row["mark"] in used or row["mark"] in pngs:  # Whoever enrols afresh with one image gets another.
            row["mark"] = new_mark()
        pngs[row["mark"]] = row.pop("png")
    connection.execute(insert(samples), rows)
    added = connection.execute(select(samples.c.id, samples.c.mark).where(samples.c.revision == revision))
    connection.execute(insert(rois), [{"sample_id": id, "png": pngs[mark]} for id, mark in added])


def set_metadata(connection: Connection, subject_id: str, metadata: dict[str, Any]) -> None:
    connection.execute(update(subjects).where(subjects.c.id == subject_id).values(metadata=metadata))
    directory.change(connection, {subject_id: metadata})


def rename(connection: Connection, subject: Subject, new_id: str) -> None:
    """Move all that is the subject's to a new row, and have every replica load their samples again."""
    old_id, sample_ids = subject.subject_id, subject.sample_ids
    revision = state.advance(connection, gallery_revision=tables.state.c.revision + 1)
    row = connection.execute(select(subjects).where(subjects.c.id == old_id)).one()
    connection.execute(insert(subjects), row._asdict() | {"id": new_id, "folded_id": fold(new_id)})
    for table in tables.schema.sorted_tables:
        if any(key.column is subjects.c.id for key in table.foreign_keys):
            connection.execute(update(table).where(table.c.subject_id == old_id).values(subject_id=new_id))
    connection.execute(delete(subjects).where(subjects.c.id == old_id))
    connection.execute(insert(renames).values(subject_id=new_id, revision=revision, former_id=old_id))
    connection.execute(insert(tombstones), [{"revision": revision, "sample_id": id} for id in sample_ids])
    connection.execute(update(samples).where(samples.c.id.in_(sample_ids)).values(revision=revision))
    key_pages.discard(connection, sample_ids)
    standings.change(connection, new_id, subject.standing)
    directory.change(connection, {old_id: None, new_id: subject.metadata})
    audit.rename(connection, old_id, new_id)


def remove_samples(connection: Connection, subject: Subject, sample_ids: Sequence[int]) -> bool:
    """Delete samples, and any palm or subject that is left with none. Say whether the subject went.

    Write the audit entries first: a subject's history ends with them.
    """
    emptied = [palm.id for palm in subject.palms if all(sample.id in sample_ids for sample in palm.samples)]
    whole = len(emptied) == len(subject.palms)
    revision = state.gallery_changed(connection, subjects=-whole)
    connection.execute(insert(tombstones), [{"revision": revision, "sample_id": id} for id in sample_ids])
    marks = connection.scalars(delete(samples).where(samples.c.id.in_(sample_ids)).returning(samples.c.mark))
    erasures.add(connection, dict.fromkeys(marks.all(), whole))
    key_pages.discard(connection, sample_ids)
    connection.execute(delete(palms).where(palms.c.id.in_(emptied)))
    if whole:
        connection.execute(delete(subjects).where(subjects.c.id == subject.subject_id))
        directory.change(connection, {subject.subject_id: None})
        audit.close(connection, subject.subject_id, subject.groups)
    return whole


def _select(connection: Connection, condition: ColumnElement[bool], limit: int) -> list[Subject]:
    rows = connection.execute(select(subjects).where(condition).order_by(subjects.c.id).limit(limit)).all()
    if not rows:
        return []
    ids = [row.id for row in rows]
    standing, seen = standings.of(connection, ids), standings.last_seen(connection, ids)
    owned: dict[str, dict[int, Palm]] = defaultdict(dict)
    for subject_id, palm_id, hand, sample_id, created_at in connection.execute(
        select(palms.c.subject_id, palms.c.id, palms.c.hand, samples.c.id, samples.c.created_at)
        .join(samples)
        .where(palms.c.subject_id.in_(ids))
        .order_by(palms.c.id, samples.c.id)
    ):
        palm = owned[subject_id].setdefault(palm_id, Palm(id=palm_id, hand=hand, samples=[]))
        palm.samples.append(Sample(id=sample_id, created_at=created_at))
    return [
        Subject(
            subject_id=row.id,
            metadata=row.metadata,
            **standing[row.id]._asdict(),
            last_seen=seen.get(row.id),
            created_at=row.created_at,
            palms=[*owned[row.id].values()],
        )
        for row in rows
    ]
