"""The gallery, or one subject, as an archive from one moment of the database."""

from collections.abc import Generator, Iterable, Iterator
from datetime import UTC, datetime

from pydantic_core import to_json

from palmid.files import archive
from palmid.schemas.transfer import ExportQuery
from palmid.services.context import Context
from palmid.services.subjects import existing
from palmid.storage import audit, directory, erasures, samples, state, subjects
from palmid.storage.database import Connection
from palmid.storage.records import Subject

PAGE = 100  # Subjects, whose ROIs are read together.


def export(context: Context, query: ExportQuery) -> Generator[bytes, None, None]:
    """The caller closes the generator, which may hold a read transaction."""
    context.service.audit.flush()  # For `last_seen` and the history.
    with context.database.write() as connection:
        subject = existing(context, connection, query.subject_id) if query.subject_id else None
        context.record(connection, "export", query.subject_id)
        if subject:  # Read now, as a rename or an erasure could come before the download.
            history = to_json(audit.history(connection, subject.subject_id), indent=2)
            chunks = list(_archive(context, connection, 1, [[subject]], {"audit.json": history}))
            return (chunk for chunk in chunks)
    return _everybody(context)


def _everybody(context: Context) -> Generator[bytes, None, None]:
    groups = context.caller.groups

    def pages() -> Iterator[list[Subject]]:
        after = None
        while page := subjects.page(connection, after=after, limit=PAGE, groups=groups):
            yield page
            after = page[-1].subject_id

    with context.database.read() as connection:
        yield from _archive(context, connection, directory.count(connection, groups), pages(), {})


def _archive(
    context: Context,
    connection: Connection,
    count: int,
    pages: Iterable[list[Subject]],
    extras: dict[str, bytes],
) -> Iterator[bytes]:
    recipe = state.read(connection).recipe
    manifest = archive.Manifest(created_at=datetime.now(UTC), subjects=count, recipe=recipe)
    entries = (entry for page in pages for entry in _entries(connection, page))
    return archive.write_archive(manifest, entries, context.database.keyring, extras)


def _entries(connection: Connection, page: list[Subject]) -> Iterator[archive.Subject]:
    ids = [sample_id for subject in page for sample_id in subject.sample_ids]
    pngs, marks = samples.pngs(connection, ids), erasures.of_samples(connection, ids)
    for subject in page:
        palms = [
            archive.Palm(
                palm.hand,
                [
                    archive.Sample(pngs[one.id], marks[one.id], one.created_at.isoformat())
                    for one in palm.samples
                ],
            )
            for palm in subject.palms
        ]
        yield archive.Subject(subject.model_dump(mode="json", exclude={"palms"}), palms)
