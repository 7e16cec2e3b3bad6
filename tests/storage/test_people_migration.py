"""What the upgrade makes of an older database's audit log and clock."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from alembic import command
from sqlalchemy import insert, select

from palmid.storage import api_keys, audit, clock, standings, tables
from palmid.storage.database import Database
from palmid.storage.migrate import migrate

HOUR, DECADE = timedelta(hours=1), timedelta(days=3650)


@pytest.mark.parametrize("pause", [HOUR, DECADE, -DECADE], ids=["an hour", "clock ahead", "clock behind"])
def test_the_log_gives_names_and_sightings_and_counting_starts_now(database_url, monkeypatch, pause):
    now = datetime.now(UTC)
    last = now - pause
    log = [
        ("old door", "identify", "alice", "match", None),
        ("door", "identify", "bob", "match", None),
        ("admin", "delete_subject", "bob", "ok", None),
        ("admin", "revoke_key", None, "ok", "never used"),
        ("door", "verify", "bob", "no_match", None),
    ]
    with closing(Database(database_url)) as database:
        with monkeypatch.context() as patch:
            patch.setattr(
                command, "upgrade", lambda config, _, upgrade=command.upgrade: upgrade(config, "0001")
            )
            migrate(database)
        with database.write() as connection:
            for name in ("alice", "bob"):
                connection.exec_driver_sql(
                    f"INSERT INTO subjects VALUES ('{name}', '{name}', '2020-01-01 00:00:00', NULL, '{{}}')"
                )
            for age, entry in zip(range(4, -1, -1), log, strict=True):
                row = dict(zip(("actor", "action", "subject_id", "outcome", "detail"), entry, strict=True))
                connection.execute(insert(tables.audit).values(at=last - age * HOUR, **row))
        migrate(database)
        with database.write() as connection:
            assert all(api_keys.ever_named(connection, name) for name in ("old door", "never used"))
            seen = connection.execute(select(tables.standings.c.subject_id, tables.standings.c.last_seen))
            assert dict(seen.all()) == {"alice": last - 4 * HOUR, "bob": None}
            steady = clock.read(connection)
            assert not audit.older_than(connection, steady - 6 * HOUR, 9)
            assert not standings.unseen(connection, max(steady, now), 9)
            audit.rename(connection, "bob", "rob")
            ((entries, _),) = audit.page(
                connection, audit.Filter({"subject_id": "bob"}), before=None, limit=9
            )
            assert len(entries) == 2
