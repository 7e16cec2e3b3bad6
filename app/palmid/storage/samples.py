"""Templates and ROIs, as the gallery and the trainer read them."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, bindparam, func, select, update

from palmid.storage import key_pages
from palmid.storage.records import TemplateRow
from palmid.storage.tables import palms, rois, samples, tombstones

BATCH = 2000  # About 10 MB of templates.

_TEMPLATES = select(
    samples.c.id,
    samples.c.palm_id,
    palms.c.subject_id,
    palms.c.hand,
    samples.c.template_version,
    samples.c.template,
).join(palms)
_ADDED = (
    _TEMPLATES.where(samples.c.revision > bindparam("since"))
    .order_by(samples.c.revision, samples.c.id)
    .execution_options(yield_per=BATCH)
)
_REMOVED = select(tombstones.c.sample_id).where(tombstones.c.revision > bindparam("since"))


def added_since(connection: Connection, revision: int) -> Iterator[list[TemplateRow]]:
    with connection.execute(_ADDED, {"since": revision}) as result:
        for rows in result.partitions():
            yield [TemplateRow(*row) for row in rows]


def removed_since(connection: Connection, revision: int) -> Sequence[int]:
    return connection.scalars(_REMOVED, {"since": revision}).all()


def palm_ids(connection: Connection) -> range:
    """Every palm's id is among these."""
    first, last = (connection.scalar(select(end(palms.c.id))) or 0 for end in (func.min, func.max))
    return range(first, last + 1)


def of_palms(connection: Connection, palm_ids: Sequence[int]) -> list[TemplateRow]:
    statement = _TEMPLATES.where(samples.c.palm_id.in_(palm_ids)).order_by(samples.c.palm_id, samples.c.id)
    return [TemplateRow(*row) for row in connection.execute(statement).all()]


def within(connection: Connection, ids: range) -> list[TemplateRow]:
    statement = _TEMPLATES.where(samples.c.id.between(ids[0], ids[-1])).order_by(samples.c.id)
    return [TemplateRow(*row) for row in connection.execute(statement).all()]


def count(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(samples)).scalar_one()


def of_other_versions(connection: Connection, version: int, limit: int) -> Sequence[int]:
    other = (samples.c.template_version < version) | (samples.c.template_version > version)  # != would scan.
    return connection.scalars(select(samples.c.id).where(other).limit(limit)).all()


def set_template(connection: Connection, sample_id: int, version: int, template: bytes) -> None:
    statement = update(samples).where(samples.c.id == sample_id)
    connection.execute(statement.values(template_version=version, template=template))
    key_pages.discard(connection, [sample_id])


def pngs(connection: Connection, sample_ids: Sequence[int]) -> dict[int, bytes]:
    rows = connection.execute(select(rois).where(rois.c.sample_id.in_(sample_ids)))
    return {row.sample_id: row.png for row in rows}
