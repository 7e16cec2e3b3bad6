"""Subjects, with their palms and samples."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import BindParameter, Connection, bindparam, delete, insert, select, update

from palmid.storage import audit, directory, erasures, key_pages, standings, state, tables
from palmid.storage.directory import fold
from palmid.storage.records import NewPalm, NewSubject, Place, Subject
from palmid.storage.tables import new_mark, now, palms, renames, rois, samples, subjects, tombstones

# Made once: building a statement takes longer than running it.
_IDS: BindParameter[Any] = bindparam("ids", expanding=True)
_SUBJECTS = (
    select(subjects.c.id, subjects.c.metadata, subjects.c.created_at)
    .add_columns(tables.standings.c.last_seen, *standings.COLUMNS)
    .outerjoin_from(subjects, tables.standings)
    .order_by(subjects.c.id)
    .limit(bindparam("limit"))
)
_WITH_IDS = _SUBJECTS.where(subjects.c.id.in_(_IDS))
_AFTER = _SUBJECTS.where(subjects.c.id > bindparam("after"))
_SAMPLES = (
    select(palms.c.subject_id, palms.c.id, palms.c.hand, samples.c.id, samples.c.created_at)
    .join(samples)
    .where(palms.c.subject_id.in_(_IDS))
    .order_by(palms.c.id, samples.c.id)
)
_ADD_PALM = insert(palms).returning(palms.c.id)
_REMOVE_SAMPLES = delete(samples).where(samples.c.id.in_(_IDS)).returning(samples.c.mark)
_REMOVE_PALMS = delete(palms).where(palms.c.id.in_(_IDS))
_REMOVE = delete(subjects).where(subjects.c.id == bindparam("subject_id"))


def find(connection: Connection, subject_id: str) -> Subject | None:
    return next(iter(with_ids(connection, [subject_id])), None)


def with_ids(connection: Connection, subject_ids: Sequence[str]) -> list[Subject]:
    """Those that exist, in the order given."""
    rows = connection.execute(_WITH_IDS, {"ids": list(subject_ids), "limit": len(subject_ids)}).all()
    found = {one.subject_id: one for one in _with_palms(connection, rows)}
    return [found[subject_id] for subject_id in subject_ids if subject_id in found]


def page(
    connection: Connection, *, after: str | None, limit: int, groups: Collection[str] = ()
) -> list[Subject]:
    """Subjects in the order of their ids. With `groups`, only their members."""
    if groups:  # By their own index: a few members may be far apart among the subjects.
        members = {one for group in groups for one in standings.members(connection, group, after, limit)}
        rows = connection.execute(_WITH_IDS, {"ids": list(members), "limit": limit})
    else:
        rows = connection.execute(_AFTER, {"after": after or "", "limit": limit})
    return _with_palms(connection, rows.all())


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
    connection.execute(_REMOVE, {"subject_id": old_id})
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
    marks = connection.scalars(_REMOVE_SAMPLES, {"ids": list(sample_ids)})
    erasures.add(connection, dict.fromkeys(marks.all(), whole))
    key_pages.discard(connection, sample_ids)
    connection.execute(_REMOVE_PALMS, {"ids": emptied})
    if whole:
        connection.execute(_REMOVE, {"subject_id": subject.subject_id})
        directory.change(connection, {subject.subject_id: None})
        audit.close(connection, subject.subject_id, subject.groups)
    return whole


def _with_palms(connection: Connection, rows: Sequence[Sequence[Any]]) -> list[Subject]:
    if not rows:
        return []
    owned: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    found = connection.execute(_SAMPLES, {"ids": [row[0] for row in rows]}).all()
    for subject_id, palm_id, hand, sample_id, created_at in found:
        palm = owned[subject_id].setdefault(palm_id, {"id": palm_id, "hand": hand, "samples": []})
        palm["samples"].append({"id": sample_id, "created_at": created_at})
    return [
        Subject(
            subject_id=subject_id,
            metadata=metadata,
            **standings.from_columns(*standing)._asdict(),
            last_seen=last_seen,
            created_at=created_at,
            palms=[*owned[subject_id].values()],
        )
        for subject_id, metadata, created_at, last_seen, *standing in rows
    ]
