"""Each sample's search key in a narrow table of PostgreSQL, with an HNSW index from pgvector.

The table is derived, and exists only once a site has asked for it, so no migration makes it. A trigger
and a cascade keep it in the transaction of every write, whichever replica makes that.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from palmid.storage.database import Database, SetupError, StorageError

log = logging.getLogger(__name__)

KEY_BYTES = 128  # A template begins with its key.
PAGE = 16_384  # Keys in one reply of a scan: 2 MB.
BACKFILL_BATCH = 5000  # Other writers wait for one batch at most.
LINKS = 32  # HNSW's m. Keys of different palms are all about equally far apart, which needs a dense graph.
BUILD_KILOBYTES = 2**20  # At least. A build slows down greatly once the graph outgrows this memory.
BUILD_LOCK = int.from_bytes(b"palmkey")

_BITS = f"CAST('x' || encode(key, 'hex') AS bit({8 * KEY_BYTES}))"
_TABLE = f"""
    CREATE TABLE IF NOT EXISTS search_keys (
        sample_id bigint PRIMARY KEY REFERENCES samples ON DELETE CASCADE,
        template_version integer NOT NULL,
        key bytea NOT NULL
    );
    CREATE OR REPLACE FUNCTION copy_search_key() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO search_keys VALUES (new.id, new.template_version, substr(new.template, 1, {KEY_BYTES}))
        ON CONFLICT (sample_id) DO UPDATE SET template_version = new.template_version, key = excluded.key;
        RETURN NULL;
    END $$;
    CREATE OR REPLACE TRIGGER copy_search_key AFTER INSERT OR UPDATE OF template, template_version ON samples
    FOR EACH ROW EXECUTE FUNCTION copy_search_key()
"""
_BACKFILL = f"""
    WITH batch AS (SELECT * FROM samples WHERE id > :after ORDER BY id LIMIT :size), copied AS (
        INSERT INTO search_keys SELECT id, template_version, substr(template, 1, {KEY_BYTES}) FROM batch
        ON CONFLICT DO NOTHING
    )
    SELECT max(id) FROM batch
"""
_PACKED = "string_agg(int8send(sample_id), ''), string_agg(key, '')"
# Read in an index's order, whatever the table's statistics say.
_BY_INDEX = "SET LOCAL enable_sort = off; SET LOCAL jit = off"


class Keys(NamedTuple):
    """Many rows as two strings, which costs a fraction of fetching them one by one."""

    sample_ids: bytes  # Eight each, big-endian.
    keys: bytes


def prepare(database: Database, version: int) -> None:
    """Make the table and the index for one template version, or finish them. Other replicas serve on."""
    if database.file:
        raise SetupError("PALMID_SHORTLIST=pgvector needs PostgreSQL, and PALMID_DATABASE_URL is SQLite.")
    index = f"ix_search_keys_v{version}"
    with database.connect() as connection:
        connection.detach()  # It is closed afterwards, which ends its lock and its settings.
        # Waiting inside a statement would deadlock with the build, which waits for running statements.
        while not connection.scalar(text(f"SELECT pg_try_advisory_lock({BUILD_LOCK})")):
            time.sleep(0.2)
        if not connection.scalar(
            text(f"SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass('{index}')")
        ):
            log.info("Building the search index. A large gallery takes minutes.")
            _create_table(database)
            _backfill(database)
            _build(connection, index, version)


def _create_table(database: Database) -> None:
    with database.write() as connection:
        try:
            connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
        except DBAPIError as error:
            raise SetupError(
                "PALMID_SHORTLIST=pgvector needs the extension 'vector', 0.7 or later. Install pgvector, "
                f"and run CREATE EXTENSION vector in this database as a superuser: {error.orig}"
            ) from error
        connection.exec_driver_sql(_TABLE)


def _backfill(database: Database) -> None:
    after: int | None = 0
    while after is not None:
        with database.write() as connection:
            after = connection.scalar(text(_BACKFILL), {"after": after, "size": BACKFILL_BATCH})


def _build(connection: Connection, index: str, version: int) -> None:
    for statement in (
        f"""SELECT set_config(name, greatest(setting::bigint, {BUILD_KILOBYTES})::text, false)
            FROM pg_settings WHERE name = 'maintenance_work_mem'""",
        "SET max_parallel_maintenance_workers = 0",  # They need that memory shared, which containers limit.
        "VACUUM ANALYZE search_keys",
        f"DROP INDEX CONCURRENTLY IF EXISTS {index}",  # A build that was cut short leaves an invalid one.
        f"""CREATE INDEX CONCURRENTLY {index} ON search_keys USING hnsw (({_BITS}) bit_hamming_ops)
            WITH (m = {LINKS}, ef_construction = {2 * LINKS}) WHERE template_version = {version}""",
    ):
        connection.exec_driver_sql(statement)


def near(database: Database, version: int, keys: Sequence[bytes], count: int) -> Iterator[Keys]:
    """Yield the `count` keys that the index finds nearest to each of these. It may miss nearer ones."""
    statement = f"""
        SELECT {_PACKED} FROM (
            SELECT DISTINCT found.* FROM unnest(%s::bit({8 * KEY_BYTES})[]) AS wanted, LATERAL (
                SELECT sample_id, key FROM search_keys WHERE template_version = {version}
                ORDER BY {_BITS} <~> wanted LIMIT {count}
            ) AS found
        ) AS neighbours
    """
    with database.read() as connection:
        # psycopg prepares a repeated statement, plan and all, so this one never runs under other settings.
        connection.exec_driver_sql(f"SET LOCAL hnsw.ef_search = {count}; {_BY_INDEX}")
        if found := _fetch(connection, statement, [[f"x{key.hex()}" for key in keys]]):
            yield found


def scan(database: Database, version: int) -> Iterator[Keys]:
    """Yield every key, a page at a time."""
    statement = f"""
        SELECT {_PACKED} FROM (
            SELECT sample_id, key FROM search_keys WHERE sample_id > %s AND template_version = {version}
            ORDER BY sample_id LIMIT {PAGE}
        ) AS page
    """
    with database.read() as connection:
        connection.exec_driver_sql(_BY_INDEX)
        after = 0
        while page := _fetch(connection, statement, [after]):
            yield page
            after = int.from_bytes(page.sample_ids[-8:])


def _fetch(connection: Connection, statement: str, parameters: Sequence[object]) -> Keys | None:
    """Ask the driver for binary results. SQLAlchemy would have them sent as hexadecimal text."""
    driver: Any = connection.connection.driver_connection
    try:
        found = Keys(*driver.execute(statement, parameters, binary=True).fetchone())
    except driver.Error as error:
        connection.invalidate()
        raise StorageError(str(error)) from error
    return found if found.keys else None
