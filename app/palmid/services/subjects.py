"""Reading, changing and erasing subjects."""

from palmid.errors import not_found
from palmid.schemas.subjects import SubjectChange, SubjectPage, SubjectQuery
from palmid.services.context import Context
from palmid.storage import samples, subjects
from palmid.storage.database import Connection
from palmid.storage.records import Subject


def page(context: Context, query: SubjectQuery) -> SubjectPage:
    with context.database.read() as connection:
        found = subjects.page(connection, after=query.cursor, limit=query.limit + 1, query=query.query)
        complete = not query.cursor and len(found) <= query.limit  # Counting would read every id again.
        total = len(found) if complete else subjects.count(connection, query.query)
    return SubjectPage.of(found, query.limit, lambda subject: subject.subject_id, total=total)


def read(context: Context, subject_id: str) -> Subject:
    with context.database.read() as connection:
        return _existing(connection, subject_id)


def update(context: Context, subject_id: str, change: SubjectChange) -> Subject:
    with context.database.write(erasing=True) as connection:
        subjects.set_metadata(connection, subject_id, change.metadata)
        context.record(connection, "update_subject", subject_id)
        return _existing(connection, subject_id)


def erase(context: Context, subject_id: str) -> None:
    with context.database.write(erasing=True) as connection:
        subject = _existing(connection, subject_id)
        subjects.remove_samples(connection, subject, sample_ids(subject))
        context.record(connection, "delete_subject", subject_id)


def erase_sample(context: Context, subject_id: str, sample_id: int) -> None:
    with context.database.write(erasing=True) as connection:
        was_last = subjects.remove_samples(connection, _owner(connection, subject_id, sample_id), [sample_id])
        context.record(connection, "delete_sample", subject_id, f"sample {sample_id}")
        if was_last:
            context.record(connection, "delete_subject", subject_id)


def image(context: Context, subject_id: str, sample_id: int) -> bytes:
    with context.database.write() as connection:
        _owner(connection, subject_id, sample_id)
        context.record(connection, "read_image", subject_id, f"sample {sample_id}")
        return samples.pngs(connection, [sample_id])[sample_id]


def sample_ids(subject: Subject) -> list[int]:
    return [sample.id for palm in subject.palms for sample in palm.samples]


def _existing(connection: Connection, subject_id: str) -> Subject:
    if subject := subjects.find(connection, subject_id):
        return subject
    raise not_found("subject")


def _owner(connection: Connection, subject_id: str, sample_id: int) -> Subject:
    subject = _existing(connection, subject_id)
    if sample_id not in sample_ids(subject):
        raise not_found("sample")
    return subject
