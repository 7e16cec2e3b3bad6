"""The whole gallery as an archive, from one moment of the database."""

from collections.abc import Collection, Generator, Iterator
from datetime import UTC, datetime

from palmid import archive
from palmid.services.context import Context
from palmid.storage import directory, samples, state, subjects
from palmid.storage.database import Connection, Database

PAGE = 200


def export(context: Context) -> Generator[bytes, None, None]:
    """The caller closes the generator, which holds a read transaction."""
    with context.database.write() as connection:
        context.record(connection, "export")
    return _chunks(context.database, context.caller.groups)


def _chunks(database: Database, groups: Collection[str]) -> Generator[bytes, None, None]:
    with database.read() as connection:
        gallery = state.read(connection)
        manifest = archive.Manifest(
            created_at=datetime.now(UTC), subjects=directory.count(connection, groups), recipe=gallery.recipe
        )
        yield from archive.write_archive(manifest, _subjects(connection, groups))


def _subjects(connection: Connection, groups: Collection[str]) -> Iterator[archive.Subject]:
    after = None
    while page := subjects.page(connection, after=after, limit=PAGE, groups=groups):
        for subject in page:
            pngs = samples.pngs(connection, subject.sample_ids)
            palms = [
                archive.Palm(palm.hand, [pngs[sample.id] for sample in palm.samples])
                for palm in subject.palms
            ]
            yield archive.Subject(subject.subject_id, subject.metadata, palms)
        after = page[-1].subject_id
