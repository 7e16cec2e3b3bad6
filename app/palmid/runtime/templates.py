"""Stored templates as the engine's samples. One of another version is rebuilt from its ROI, never used."""

from collections.abc import Iterable

from palmid.arrays import Grey
from palmid.capture import decode_roi
from palmid.matching.template import TEMPLATE_VERSION, make_template
from palmid.recognition.gallery import Sample
from palmid.storage import samples
from palmid.storage.database import Connection, Database
from palmid.storage.records import TemplateRow

UPGRADE_BATCH = 500


def to_samples(connection: Connection, rows: Iterable[TemplateRow]) -> list[Sample]:
    """During a rolling upgrade, replicas of another release still write their own templates."""
    return [
        Sample(row.sample_id, row.palm_id, row.subject_id, row.hand, _current(connection, row))
        for row in rows
    ]


def upgrade_batch(database: Database) -> int:
    """Rebuild some of the stored templates that have another version, and say how many."""
    with database.read() as connection:
        pngs = samples.pngs(
            connection, samples.of_other_versions(connection, TEMPLATE_VERSION, UPGRADE_BATCH)
        )
    if rebuilt := {sample_id: make_template(decode_roi(png)) for sample_id, png in pngs.items()}:
        with database.write(erasing=True) as connection:
            for sample_id, template in rebuilt.items():
                samples.set_template(connection, sample_id, TEMPLATE_VERSION, template)
    return len(rebuilt)


def stored_roi(database: Database, sample_id: int) -> Grey | None:
    with database.connect() as connection:
        png = samples.pngs(connection, [sample_id]).get(sample_id)
    return decode_roi(png) if png else None


def _current(connection: Connection, row: TemplateRow) -> bytes:
    if row.version == TEMPLATE_VERSION:
        return row.template
    return make_template(decode_roi(samples.pngs(connection, [row.sample_id])[row.sample_id]))
