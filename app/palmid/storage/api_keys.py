"""Keys, of which only digests are stored."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, delete, insert, select

from palmid.storage import erasures, state
from palmid.storage.records import Key, Scope
from palmid.storage.tables import key_names, keys


def by_digest(connection: Connection) -> dict[bytes, Key]:
    return {row.digest: Key.model_validate(row) for row in connection.execute(select(keys))}


def named(connection: Connection, name: str) -> Key | None:
    row = connection.execute(select(keys).where(keys.c.name == name)).first()
    return Key.model_validate(row) if row else None


def every(connection: Connection) -> list[Key]:
    return [Key.model_validate(row) for row in connection.execute(select(keys).order_by(keys.c.id))]


def ever_named(connection: Connection, name: str) -> bool:
    return connection.execute(select(key_names).where(key_names.c.name == name)).first() is not None


def add(
    connection: Connection,
    name: str,
    scopes: Sequence[Scope],
    digest: bytes,
    groups: Sequence[str] = (),
    expires_at: datetime | None = None,
) -> Key:
    state.keys_changed(connection)
    if not ever_named(connection, name):
        connection.execute(insert(key_names).values(name=name))
    statement = insert(keys).values(
        name=name, scopes=scopes, digest=digest, groups=groups, expires_at=expires_at
    )
    return Key.model_validate(connection.execute(statement.returning(keys)).one())


def remove(connection: Connection, key_id: int) -> Key | None:
    state.keys_changed(connection)
    row = connection.execute(delete(keys).where(keys.c.id == key_id).returning(keys)).first()
    if row is None:
        return None
    erasures.add(connection, {row.mark: False})
    return Key.model_validate(row)
