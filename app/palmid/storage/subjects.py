"""Subjects, with their palms and samples."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, true, update

from palmid.storage import state
from palmid.storage.records import NewSample, Palm, Place, Sample, Subject
from palmid.storage.tables import palms, rois, samples, subjects, tombstones


def find(connection: Connection, subject_id: str) -> Subject | None:
    return next(iter(_select(connection, subjects.c.id == subject_id, limit=1)), None)


def page(connection: Connection, *, after: str | None, limit: int, query: str = "") -> list[Subject]:
    """Subjects in the order of their ids."""
    return _select(connection, _matching(query) & (subjects.c.id > after if after else true()), limit)


def count(connection: Connection, query: str = "") -> int:
    if not query:
        return state.read(connection).subjects
    return connection.execute(select(func.count()).select_from(subjects).where(_matching(query))).scalar_one()


def digests(connection: Connection, subject_id: str) -> dict[bytes, Place]:
    """Where each of a subject's images is, by the image's digest."""
    rows = connection.execute(
        select(samples.c.digest, palms.c.id, samples.c.id).join(palms).where(palms.c.subject_id == subject_id)
    )
    return {digest: Place(palm_id, sample_id) for digest, palm_id, sample_id in rows}


def add(connection: Connection, subject_id: str, metadata: dict[str, Any]) -> None:
    connection.execute(
        insert(subjects), {"id": subject_id, "folded_id": _fold(subject_id), "metadata": metadata}
    )
    state.gallery_changed(connection, subjects=1)


def add_palm(connection: Connection, subject_id: str, hand: str | None) -> int:
    added = connection.execute(insert(palms).returning(palms.c.id), {"subject_id": subject_id, "hand": hand})
    return int(added.scalar_one())


def add_samples(connection: Connection, palm_id: int, new: Sequence[NewSample]) -> None:
    shared = {"palm_id": palm_id, "revision": state.gallery_changed(connection)}
    for sample in new:
        row = sample._asdict() | shared
        png = row.pop("png")
        sample_id = connection.execute(insert(samples).returning(samples.c.id), row).scalar_one()
        connection.execute(insert(rois), {"sample_id": sample_id, "png": png})


def set_metadata(connection: Connection, subject_id: str, metadata: dict[str, Any]) -> None:
    connection.execute(update(subjects).where(subjects.c.id == subject_id).values(metadata=metadata))


def remove_samples(connection: Connection, subject: Subject, sample_ids: Sequence[int]) -> bool:
    """Delete samples, and any palm or subject that is left with none. Say whether the subject went."""
    emptied = [palm.id for palm in subject.palms if all(sample.id in sample_ids for sample in palm.samples)]
    whole = len(emptied) == len(subject.palms)
    revision = state.gallery_changed(connection, subjects=-whole)
    connection.execute(insert(tombstones), [{"revision": revision, "sample_id": id} for id in sample_ids])
    connection.execute(delete(samples).where(samples.c.id.in_(sample_ids)))
    connection.execute(delete(palms).where(palms.c.id.in_(emptied)))
    if whole:
        connection.execute(delete(subjects).where(subjects.c.id == subject.subject_id))
    return whole


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text.casefold())


def _matching(query: str) -> ColumnElement[bool]:
    return subjects.c.folded_id.contains(_fold(query), autoescape=True) if query else true()


def _select(connection: Connection, condition: ColumnElement[bool], limit: int) -> list[Subject]:
    rows = connection.execute(select(subjects).where(condition).order_by(subjects.c.id).limit(limit)).all()
    if not rows:
        return []
    owned: dict[str, dict[int, Palm]] = defaultdict(dict)
    for subject_id, palm_id, hand, sample_id, created_at in connection.execute(
        select(palms.c.subject_id, palms.c.id, palms.c.hand, samples.c.id, samples.c.created_at)
        .join(samples)
        .where(palms.c.subject_id.in_([row.id for row in rows]))
        .order_by(palms.c.id, samples.c.id)
    ):
        palm = owned[subject_id].setdefault(palm_id, Palm(id=palm_id, hand=hand, samples=[]))
        palm.samples.append(Sample(id=sample_id, created_at=created_at))
    return [
        Subject(
            subject_id=row.id,
            metadata=row.metadata,
            created_at=row.created_at,
            palms=[*owned[row.id].values()],
        )
        for row in rows
    ]
