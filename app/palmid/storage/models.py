"""The serving model. No older one is kept, because it may have been trained on someone since erased."""

from typing import Any

from sqlalchemy import Connection, delete, insert, select

from palmid.storage import state
from palmid.storage.records import StoredModel
from palmid.storage.sealed import UnreadableError
from palmid.storage.tables import models, now


def read(connection: Connection) -> StoredModel | None:
    try:
        row = connection.execute(select(models.c.created_at, models.c.data)).first()
    except UnreadableError:
        return None  # It is retrained, as any damaged model is.
    return StoredModel(*row) if row else None


def replace(
    connection: Connection, data: bytes | None, recipe: dict[str, Any], trained_on: int
) -> int | None:
    """Store the model made from gallery revision `trained_on`, and return its version."""
    connection.execute(delete(models))
    version = (
        connection.scalar(insert(models).values(data=data).returning(models.c.version)) if data else None
    )
    behind = state.read(connection).gallery_revision != trained_on
    state.advance(connection, model_version=version, recipe=recipe, stale_since=now() if behind else None)
    return version


def discard(connection: Connection, version: int) -> None:
    """Drop a model that cannot be used, which makes retraining due."""
    if state.read(connection).model_version == version:
        connection.execute(delete(models))
        state.advance(connection, model_version=None, changed_at=now(), stale_since=now())
