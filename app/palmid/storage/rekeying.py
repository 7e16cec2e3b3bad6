"""Bringing a database under the current encryption key: from none, or from an old one."""

import logging
from collections.abc import Iterator

from sqlalchemy import Column, Connection, Table, bindparam, inspect, select, type_coerce, update

from palmid.encryption import SealError
from palmid.storage import state
from palmid.storage.database import Database, SetupError
from palmid.storage.sealed import Sealed, keyring_of, stored_key_id
from palmid.storage.tables import encryption, schema

log = logging.getLogger(__name__)

BATCH = 500


def check_key(database: Database, name: str = "database") -> None:
    """Refuse a database that the keyring cannot open. It only reads, and takes any release's schema."""
    with database.read() as connection:
        if inspect(connection).has_table(encryption.name):
            _known_key_id(connection, name)


def _known_key_id(connection: Connection, name: str = "database") -> bytes | None:
    try:
        key_id = stored_key_id(connection)
        return key_id and keyring_of(connection.dialect).find(key_id).id
    except SealError as error:
        raise SetupError(f"The {name} {error}. Nothing was changed.") from None


def rekey(connection: Connection) -> bool:
    """Encrypt every value anew, unless that is done. One transaction, so no crash leaves a mixture."""
    keyring, before = keyring_of(connection.dialect), _known_key_id(connection)
    if before == keyring.key_id:
        return False
    log.info("Encrypting the gallery. A large one takes minutes.")
    connection.execute(update(encryption).values(key_id=keyring.key_id, leftovers=True))
    for table, columns in _sealed_tables():
        _rewrite(connection, table, columns, was_plain=before is None)
    state.advance(connection)  # Running replicas then look at the key.
    return True


def purge(database: Database) -> None:
    """Rewrite the files without what `rekey` replaced. A start that follows a crash does it again."""
    with database.connect(None) as connection:
        if not connection.scalar(select(encryption.c.leftovers)):
            return
        connection.detach()  # It is closed afterwards, so the pragma below ends with it.
        if database.file:
            connection.exec_driver_sql("PRAGMA temp_store = FILE")  # The copy is as large as the gallery.
            connection.exec_driver_sql("VACUUM")
        else:
            names = ", ".join(table.name for table, _ in _sealed_tables())
            connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {names}")
            connection.exec_driver_sql("VACUUM FULL pg_statistic")  # The planner's old rows quote values.
    with database.write(erasing=True) as connection:
        connection.execute(update(encryption).values(leftovers=False))


def _sealed_tables() -> Iterator[tuple[Table, list[tuple[Column[object], Sealed]]]]:
    for table in schema.sorted_tables:
        if columns := [(column, column.type) for column in table.c if isinstance(column.type, Sealed)]:
            yield table, columns


def _rewrite(
    connection: Connection, table: Table, columns: list[tuple[Column[object], Sealed]], *, was_plain: bool
) -> None:
    keyring, (row_id,) = keyring_of(connection.dialect), table.primary_key
    as_stored = select(row_id, *(type_coerce(column, kind.impl_instance) for column, kind in columns))
    page = as_stored.order_by(row_id).limit(BATCH)
    rows = connection.execute(page).all()
    while rows:
        changes = [
            {"row": row[0]}
            | {
                column.name: kind.read(stored, keyring, may_be_plain=was_plain)
                for (column, kind), stored in zip(columns, row[1:], strict=True)
            }
            for row in rows
        ]
        connection.execute(update(table).where(row_id == bindparam("row")), changes)
        rows = connection.execute(page.where(row_id > rows[-1][0])).all()
