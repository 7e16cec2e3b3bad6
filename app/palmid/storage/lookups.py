"""The queries that every search makes, in plain SQL: SQLAlchemy would take five times as long over them."""

import json
from collections.abc import Sequence
from typing import Any, cast

from palmid.storage.database import Database, StorageError
from palmid.storage.records import TemplateRow
from palmid.storage.sealed import Sealed, SealedJson
from palmid.storage.tables import samples, subjects


def stamp(database: Database) -> int:
    """See `records.State`."""
    if rows := database.fetch("SELECT stamp FROM state"):
        return int(rows[0][0])
    raise StorageError("the database is empty: is it being restored?")


def metadata(database: Database, subject_id: str) -> dict[str, Any] | None:
    """For a request that has just asked for the stamp."""
    rows = database.fetch("SELECT CAST(metadata AS TEXT) FROM subjects WHERE id = ?", subject_id, anew=False)
    column = cast(SealedJson, subjects.c.metadata.type)
    return column.read(json.loads(rows[0][0]), database.keyring) if rows else None


def templates(database: Database, sample_ids: Sequence[int]) -> list[TemplateRow]:
    rows = database.fetch(
        "SELECT samples.id, palm_id, subject_id, hand, template_version, template FROM samples"
        f" JOIN palms ON palms.id = palm_id WHERE samples.id IN ({', '.join('?' * len(sample_ids))})",
        *sample_ids,
    )
    column = cast(Sealed, samples.c.template.type)
    return [TemplateRow._make((*rest, column.read(stored, database.keyring))) for *rest, stored in rows]
