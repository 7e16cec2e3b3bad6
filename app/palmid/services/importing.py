"""Importing an export. Its ROIs are stored as they are: each was cut and judged when it was enrolled."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from palmid.files import archive
from palmid.schemas.transfer import ImportReport, ImportRequest
from palmid.services.arrivals import Arrival
from palmid.services.context import Context
from palmid.storage import erasures, subjects
from palmid.storage.database import Connection

BATCH_IMAGES = 200  # A restore stores about this many in one transaction.


def load(context: Context, request: ImportRequest) -> ImportReport:
    """Each subject is stored whole or not at all, once the whole archive has been read."""
    context.caller.require("manage", "Importing")
    context.caller.require_whole_site("Importing")
    if request.force or request.undo_erasures:
        context.caller.require("admin", "force" if request.force else "undo_erasures")
    report = ImportReport()
    with archive.Archive(io.BytesIO(request.archive), context.database.keyring) as source:
        exported_at = source.manifest.created_at
        arrivals = (Arrival(context, request, subject, exported_at) for subject in source)
        if request.check_only:
            for batch in _batches(arrivals):
                with context.database.read() as connection:
                    unknown = _unknown(connection, batch, exported_at)
                    report.subjects += sum(
                        one not in unknown and bool(one.holder(connection)) for one in batch
                    )
            return report
        for _ in source:
            pass
        for batch in _batches(arrivals):
            restored = _restore(context, batch, exported_at) if request.force else []
            for arrival in batch:
                if arrival not in restored:
                    arrival.run()
                report.include(arrival.report)
    return report


def _batches(arrivals: Iterable[Arrival]) -> Iterator[list[Arrival]]:
    batch, size = list[Arrival](), 0
    for arrival in arrivals:
        batch.append(arrival)
        size += max(len(arrival.images), 1)
        if size >= BATCH_IMAGES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _restore(context: Context, batch: Sequence[Arrival], exported_at: datetime) -> list[Arrival]:
    """Store together, on the archive's word, those who need no decision. Return them."""
    with context.database.read() as connection:
        unknown = _unknown(connection, batch, exported_at)
    for arrival in unknown:
        arrival.prepare()
    if unknown:
        with context.database.write() as connection:
            unknown = _unknown(connection, unknown, exported_at)
            Arrival.store(context, connection, unknown)
    return unknown


def _unknown(connection: Connection, batch: Sequence[Arrival], exported_at: datetime) -> list[Arrival]:
    """Those whose id and images are theirs alone: nobody here has them, or was erased with them."""
    batch = [arrival for arrival in batch if arrival.images]
    ids, marks = [one.subject_id for one in batch], [image.mark for one in batch for image in one.images]
    known: set[object] = {name for name, count in Counter([*ids, *marks]).items() if count > 1}
    known |= subjects.taken(connection, ids) | erasures.used(connection, marks)
    known |= erasures.erased_unmarked(connection, ids, exported_at)
    return [one for one in batch if known.isdisjoint([one.subject_id, *(image.mark for image in one.images)])]
