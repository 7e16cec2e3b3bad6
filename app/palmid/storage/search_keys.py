"""Each sample's search key in a narrow table of PostgreSQL, with an HNSW index from pgvector.

The table is derived, and exists only once a site has asked for it, so no migration makes it. A trigger
and a cascade keep it in the transaction of every write, whichever replica makes that.
"""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from palmid.storage.database import Database, SetupError, fetch_one

log = logging.getLogger(__name__)

SEARCH_KEY_BYTES = 128  # A template begins with its key.
PAGE = 16_384  # Keys in one reply of a scan: 2 MB.
LINKS = 32  # HNSW's m. Keys of different palms are all about equally far apart, which needs a dense graph.
BUILD_KILOBYTES = 2**20  # At least. A build slows down greatly once the graph outgrows this memory.
BUILD_LOCK = int.from_bytes(b"palmkey")

_BITS = f"CAST('x' || encode(key, 'hex') AS bit({8 * SEARCH_KEY_BYTES}))"
# The extension may be in a schema of its own, as hosted services advise.
_FIND_VECTOR = """
    SELECT set_config('search_path', concat(current_setting('search_path'), ',', extnamespace::regnamespace),
                      true) FROM pg_extension WHERE extname = 'vector'
"""
_DROP = "DROP FUNCTION IF EXISTS copy_search_key CASCADE; DROP TABLE IF EXISTS search_keys"
_CREATE = "CREATE TABLE search_keys (sample_id bigint PRIMARY KEY, key bytea NOT NULL)"
_CATCH_UP = f"""
    DELETE FROM search_keys WHERE NOT EXISTS (SELECT FROM samples WHERE id = sample_id);
    INSERT INTO search_keys SELECT id, substr(template, 1, {SEARCH_KEY_BYTES}) FROM samples
    WHERE NOT EXISTS (SELECT FROM search_keys WHERE sample_id = id)
"""
_ATTACH = f"""
    ALTER TABLE search_keys DROP CONSTRAINT IF EXISTS fk_search_keys_sample_id,
    ADD CONSTRAINT fk_search_keys_sample_id FOREIGN KEY (sample_id) REFERENCES samples ON DELETE CASCADE;
    CREATE OR REPLACE FUNCTION copy_search_key() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO search_keys VALUES (new.id, substr(new.template, 1, {SEARCH_KEY_BYTES}))
        ON CONFLICT (sample_id) DO UPDATE SET key = excluded.key;
        RETURN NULL;
    END $$;
    CREATE OR REPLACE TRIGGER copy_search_key AFTER INSERT OR UPDATE OF template ON samples
    FOR EACH ROW EXECUTE FUNCTION copy_search_key()
"""
_ATTACHED = """
    EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'samples'::regclass AND tgname = 'copy_search_key'
            AND tgenabled IN ('O', 'A'))
    AND EXISTS (SELECT FROM pg_constraint WHERE conrelid = to_regclass('search_keys') AND contype = 'f')
"""
_PACKED = "string_agg(int8send(sample_id), ''), string_agg(key, '')"
# Read in an index's order, whatever the table's statistics say.
_BY_INDEX = "SET LOCAL enable_sort = off; SET LOCAL jit = off"


class Keys(NamedTuple):
    """Many rows as two strings, which costs a fraction of fetching them one by one."""

    sample_ids: bytes  # Eight each, big-endian.
    keys: bytes


def is_intact(connection: Connection, version: int) -> bool:
    """Whether the table has this template version's index, and writes keep it whole."""
    return bool(connection.exec_driver_sql(f"SELECT {_indexed(version)} AND {_ATTACHED}").scalar_one())


def prepare(database: Database, version: int) -> None:
    """Make the table or mend it. Writers wait only for the last step, which ties it to the samples."""
    with database.connect() as connection:
        if is_intact(connection, version):
            return
    with database.write() as connection:
        _require_extension(connection)
        if not connection.exec_driver_sql(f"SELECT {_indexed(version)}").scalar_one():
            drop(connection)  # Apart from the build, as it locks the samples.
    with database.connect(seconds=None) as connection:
        connection.exec_driver_sql(f"BEGIN ISOLATION LEVEL READ COMMITTED; {_FIND_VECTOR}")
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({BUILD_LOCK})")
        if is_intact(connection, version):
            return
        if not connection.exec_driver_sql(f"SELECT {_indexed(version)}").scalar_one():
            log.info("Building the search index. A large gallery takes minutes.")
            _build(connection, version)
        connection.exec_driver_sql(_CATCH_UP)
        with database.writing(connection):
            connection.exec_driver_sql(f"{_CATCH_UP}; {_ATTACH}")


def drop(connection: Connection) -> None:
    connection.exec_driver_sql(_DROP)


def _indexed(version: int) -> str:
    # Not `to_regclass`, whose cache can miss what was committed while this transaction waited for its lock.
    return f"""EXISTS (SELECT FROM pg_indexes WHERE indexname = 'ix_search_keys_{version}'
                       AND schemaname = ANY (current_schemas(false)))"""


def _require_extension(connection: Connection) -> None:
    try:
        connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
    except DBAPIError as error:
        raise SetupError(
            "PALMID_SHORTLIST=pgvector needs the extension 'vector', 0.7 or later. Install pgvector, "
            f"and run CREATE EXTENSION vector in this database as a superuser: {error.orig}"
        ) from error


def _build(connection: Connection, version: int) -> None:
    for statement in (
        f"""SELECT set_config(name, greatest(setting::bigint, {BUILD_KILOBYTES})::text, true)
            FROM pg_settings WHERE name = 'maintenance_work_mem'""",
        "SET LOCAL max_parallel_maintenance_workers = 0",  # They need shared memory, which containers limit.
        _CREATE,
        _CATCH_UP,
        "ANALYZE search_keys",
        f"""CREATE INDEX ix_search_keys_{version} ON search_keys USING hnsw (({_BITS}) bit_hamming_ops)
            WITH (m = {LINKS}, ef_construction = {2 * LINKS})""",
    ):
        connection.exec_driver_sql(statement)


def near(database: Database, keys: Sequence[bytes], count: int) -> Iterator[Keys]:
    """Yield the `count` keys that the index finds nearest to each of these. It may miss nearer ones."""
    statement = f"""
        SELECT {_PACKED} FROM (
            SELECT DISTINCT found.* FROM unnest(%s::bit({8 * SEARCH_KEY_BYTES})[]) AS wanted, LATERAL (
                SELECT sample_id, key FROM search_keys ORDER BY {_BITS} <~> wanted LIMIT {count}
            ) AS found
        ) AS neighbours
    """
    with database.read() as connection:
        connection.exec_driver_sql(f"SET LOCAL hnsw.ef_search = {count}; {_BY_INDEX}; {_FIND_VECTOR}")
        if found := _fetch(connection, statement, [[f"x{key.hex()}" for key in keys]]):
            yield found


def scan(database: Database) -> Iterator[Keys]:
    """Yield every key, a page at a time."""
    statement = f"""
        SELECT {_PACKED} FROM (
            SELECT sample_id, key FROM search_keys WHERE sample_id > %s ORDER BY sample_id LIMIT {PAGE}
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
    found = Keys(*fetch_one(connection, statement, parameters, binary=True))
    return found if found.keys else None
