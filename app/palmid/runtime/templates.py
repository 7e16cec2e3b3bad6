"""Stored templates as the engine's samples. Those of an earlier release are rebuilt from their ROIs."""

import logging
from collections.abc import Iterable

from palmid.capture import decode_roi
from palmid.matching.probe import Probe
from palmid.matching.template import TEMPLATE_VERSION
from palmid.recognition.gallery import Sample
from palmid.storage import samples
from palmid.storage.database import Connection, Database, StorageError
from palmid.storage.records import TemplateRow

log = logging.getLogger(__name__)

REBUILD_BATCH = 500
# An old backup was restored, and `rebuild` is about to notice.
NOT_REBUILT = "templates of another release have yet to be rebuilt"


def to_samples(rows: Iterable[TemplateRow]) -> list[Sample]:
    found = []
    for row in rows:
        if row.version != TEMPLATE_VERSION:
            raise StorageError(NOT_REBUILT)
        found.append(Sample(row.sample_id, row.palm_id, row.subject_id, row.hand, row.template))
    return found


def require_rebuilt(connection: Connection) -> None:
    if samples.of_other_versions(connection, TEMPLATE_VERSION, 1):
        raise StorageError(NOT_REBUILT)


def rebuild(database: Database) -> None:
    """Give every stored template this release's version. If it is cut short, what was done is kept."""
    while True:
        with database.connect() as connection:
            outdated = samples.of_other_versions(connection, TEMPLATE_VERSION, REBUILD_BATCH)
            pngs = samples.pngs(connection, outdated) if outdated else {}
        if not pngs:
            return
        rebuilt = {sample_id: Probe(decode_roi(png)).template for sample_id, png in pngs.items()}
        with database.write(erasing=True) as connection:
            # After a restore meanwhile, the same id may be another palm's.
            for sample_id, png in samples.pngs(connection, outdated).items():
                if png == pngs.get(sample_id):
                    samples.set_template(connection, sample_id, TEMPLATE_VERSION, rebuilt[sample_id])
        log.info("Rebuilt %d templates from their ROIs.", len(rebuilt))
