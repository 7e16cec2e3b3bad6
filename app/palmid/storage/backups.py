"""Copying a database to a SQLite file, and back. The file serves either kind of database."""

import secrets
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import (
    Connection,
    DateTime,
    MetaData,
    Table,
    delete,
    event,
    func,
    insert,
    select,
    update,
)

from palmid.settings import sqlite_url
from palmid.storage import audit, clock, erasures, state, tables
from palmid.storage.database import Database
from palmid.storage.migrate import migrate, version_of

BATCH = 500

# What a restore does not turn back.
LASTING = (tables.clock, tables.encryption, tables.erasures, tables.history, tables.failure_runs)
LOG = (tables.audit, tables.webhook)


def save(database: Database, file: Path) -> None:
    """Write one moment of a database, of any release, as it is stored. Nobody waits for this."""
    if database.file:
        with database.connect(None) as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(file),))
        return
    with database.read(patient=True) as source, closing(Database(sqlite_url(file))) as copy:
        migrate(copy, version_of(source) or "base")
        with copy.write() as target:
            for table in _tables_in(target):
                target.execute(delete(table))
                _copy(table, source, target)


def _tables_in(connection: Connection) -> list[Table]:
    def in_utc(_inspector: object, _table: Table, column: dict[str, Any]) -> None:
        if isinstance(column["type"], DateTime):
            column["type"] = tables.Moment()

    found = MetaData()
    event.listen(found, "column_reflect", in_utc)
    found.reflect(connection)
    return found.sorted_tables


def is_whole(connection: Connection) -> bool:
    """Whether a SQLite file is a gallery, with no damage that SQLite can see."""
    checked = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar()
    return checked == "ok" and version_of(connection) is not None


def take_time(live: Connection) -> None:
    """PostgreSQL ends a writer that is idle for long, as this one is while the backup is worked on."""
    if live.dialect.name == "postgresql":
        live.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '1h'")


def carry_key(live: Connection, backup: Connection, name: str) -> None:
    """Give the backup the live key of this name, if it has none."""
    named = select(*(column for column in tables.keys.c if column.name != "id")).filter_by(name=name)
    if backup.execute(named).first() is None and (row := live.execute(named).first()):
        backup.execute(insert(tables.keys), row._asdict())


def carries_on(live: Connection, backup: Connection) -> bool:
    """Whether the live audit log has all of the backup's, but for what has expired."""
    log = tables.audit
    last = backup.execute(select(log).order_by(log.c.id.desc()).limit(1)).first()
    if last is None or (live.scalar(select(func.min(log.c.id))) or 0) > last.id:
        return True
    return live.execute(select(log.c.id).filter_by(id=last.id, at=last.at)).first() is not None


def follow_subjects(live: Connection, backup: Connection) -> None:
    """Keep each history in the live audit log with its subject, whose id may be turned back or go."""
    then, present = erasures.owners(backup), erasures.owners(live)
    former = {subject_id: then[mark] for mark, subject_id in present.items() if mark in then}
    for subject_id in set(present.values()) - former.keys():
        audit.close(live, subject_id, ())
    # In two steps, as ids may have been swapped. No id holds a slash.
    parked = {f"/{secrets.token_hex()}": pair for pair in former.items() if pair[0] != pair[1]}
    for place, (subject_id, _) in parked.items():
        audit.rename(live, subject_id, place)
    for place, (_, former_id) in parked.items():
        audit.rename(live, place, former_id)


def append_log(live: Connection, backup: Connection) -> None:
    """Add to the backup's audit log the live entries that it lacks."""
    log = tables.audit
    entries = select(*(column for column in log.c if column.name != "id")).order_by(log.c.id)
    last_id = backup.scalar(select(func.max(log.c.id)))
    with live.execute(entries.execution_options(yield_per=BATCH)) as result:
        for rows in result.partitions():
            same_time = log.c.at.in_([row.at for row in rows]) & (log.c.id <= last_id)
            known = set(backup.execute(select(log.c.at, log.c.actor, log.c.action).where(same_time)))
            if new := [row._asdict() for row in rows if (row.at, row.actor, row.action) not in known]:
                backup.execute(insert(log), new)


def load(live: Connection, backup: Connection, *, with_log: bool) -> None:
    """Replace the live rows with the backup's, which has this release's schema."""
    revision = max(state.read(live).revision, state.read(backup).revision)
    names = set(live.scalars(select(tables.key_names))) - set(backup.scalars(select(tables.key_names)))
    kept = LASTING if with_log else (*LASTING, *LOG)
    replaced = [table for table in tables.schema.sorted_tables if table not in kept]
    for table in reversed(replaced):
        live.execute(delete(table))
    for table in replaced:
        _copy(table, backup, live)
        _count_on(table, live)
    if names:
        live.execute(insert(tables.key_names), [{"name": name} for name in names])
    # Those who came after the backup was made must not be erased as unseen.
    live.execute(update(tables.standings).values(unseen_since=clock.stamp(live)))
    live.execute(update(tables.state).values(revision=revision))
    state.start_anew(live)


def _copy(table: Table, source: Connection, target: Connection) -> None:
    columns = [column for column in table.c if column.name != "spacer"]  # Each database has its own.
    with source.execute(select(*columns).execution_options(yield_per=BATCH)) as result:
        for rows in result.mappings().partitions():
            target.execute(insert(table), [dict(row) for row in rows])


def _count_on(table: Table, connection: Connection) -> None:
    """No id is given twice, whether the backup has it or it was given since. SQLite sees to that itself."""
    if connection.dialect.name == "postgresql" and (column := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, column.name)
        connection.execute(
            select(func.setval(sequence, func.greatest(func.max(column), func.nextval(sequence))))
        )
