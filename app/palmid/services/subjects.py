"""Reading, changing and erasing subjects. To a key, one outside its groups does not exist."""

from typing import Any

from pydantic_core import to_json

from palmid.errors import RefusalError, not_found
from palmid.schemas.subjects import SubjectChange, SubjectPage, SubjectQuery
from palmid.services.context import Context
from palmid.storage import directory, samples, standings, subjects
from palmid.storage.database import Connection
from palmid.storage.records import Standing, Subject


def page(context: Context, query: SubjectQuery) -> SubjectPage:
    context.service.audit.flush_matches()
    groups, after, limit = context.caller.groups, query.cursor, query.limit + 1
    with context.database.read() as connection:
        if query.query:
            ids, total = directory.search(connection, query.query, groups=groups, after=after, limit=limit)
            found = subjects.with_ids(connection, ids)
        else:
            found = subjects.page(connection, after=after, limit=limit, groups=groups)
            total = directory.count(connection, groups)
    context.record_later("list_subjects", None, detail=f"{len(found[: query.limit])} of {total}")
    return SubjectPage.of(found, query.limit, lambda subject: subject.subject_id, total=total)


def read(context: Context, subject_id: str) -> Subject:
    context.service.audit.flush_matches()
    with context.database.read() as connection:
        subject = existing(context, connection, subject_id)
    context.record_later("read_subject", subject_id)
    return subject


def update(context: Context, subject_id: str, request: SubjectChange) -> Subject:
    given = {name: value for name, value in request if name in request.model_fields_set}
    new_id = given.pop("subject_id", subject_id)
    with context.database.write(erasing="metadata" in given or new_id != subject_id) as connection:
        subject = existing(context, connection, subject_id)
        if new_id != subject_id:
            if subjects.find(connection, new_id):
                raise id_taken()
            subjects.rename(connection, subject, new_id)
            context.record(connection, "rename_subject", new_id, f"from {subject_id}")
        if given:
            change(context, connection, subject.model_copy(update={"subject_id": new_id}), given)
        elif new_id == subject_id:  # The answer still shows the subject.
            context.record(connection, "read_subject", subject_id)
        return subjects.with_ids(connection, [new_id])[0]


def change(context: Context, connection: Connection, subject: Subject, fields: dict[str, Any]) -> None:
    """Replace any of the metadata, the groups, the suspension and the end date."""
    context.record(connection, "update_subject", subject.subject_id, _described(fields))
    if "metadata" in fields:
        subjects.set_metadata(connection, subject.subject_id, fields["metadata"])
    set_standing(
        context, connection, subject.subject_id, subject.standing, subject.model_copy(update=fields).standing
    )


def _described(fields: dict[str, Any]) -> str:
    """For the audit log, which holds no metadata."""
    return ", ".join(
        name if name == "metadata" else f"{name}={to_json(value).decode()}" for name, value in fields.items()
    )


def set_standing(
    context: Context, connection: Connection, subject_id: str, old: Standing, new: Standing
) -> None:
    new = new._replace(groups=tuple(sorted(set(new.groups))))
    context.caller.require_groups(set(old.groups) ^ set(new.groups))
    if new != old:
        standings.change(connection, subject_id, new)


def erase(context: Context, subject_id: str) -> None:
    with context.database.write(erasing=True) as connection:
        subject = existing(context, connection, subject_id)
        context.record(connection, "delete_subject", subject_id)
        subjects.remove_samples(connection, subject, subject.sample_ids)


def erase_sample(context: Context, subject_id: str, sample_id: int) -> None:
    with context.database.write(erasing=True) as connection:
        subject = _owner(context, connection, subject_id, sample_id)
        context.record(connection, "delete_sample", subject_id, f"sample {sample_id}")
        if subject.sample_ids == [sample_id]:
            context.record(connection, "delete_subject", subject_id)
        subjects.remove_samples(connection, subject, [sample_id])


def image(context: Context, subject_id: str, sample_id: int) -> bytes:
    with context.database.write() as connection:
        _owner(context, connection, subject_id, sample_id)
        context.record(connection, "read_image", subject_id, f"sample {sample_id}")
        return samples.pngs(connection, [sample_id])[sample_id]


def existing(context: Context, connection: Connection, subject_id: str) -> Subject:
    subject = subjects.find(connection, subject_id)
    if subject and context.caller.sees(subject.groups):
        return subject
    raise not_found("subject")


def id_taken() -> RefusalError:
    return RefusalError("id_taken", "Another subject has that id. Choose a different one.")


def _owner(context: Context, connection: Connection, subject_id: str, sample_id: int) -> Subject:
    subject = existing(context, connection, subject_id)
    if sample_id not in subject.sample_ids:
        raise not_found("sample")
    return subject
