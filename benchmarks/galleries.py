"""Filling a database in bulk, with the rows that enrolling each palm would write."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice

from rich.console import Console
from rich.progress import track
from sqlalchemy import Connection, create_engine, insert, make_url, select

from benchmarks.filler import SHOTS, generated
from palmid.runtime import key_pages
from palmid.runtime.setup import open_database
from palmid.settings import Settings
from palmid.storage import clock, samples, sealed, state, tables
from palmid.storage.records import NewSample

BATCH = 10_000  # Palms in one transaction.

Palms = Mapping[str, list[NewSample]]


def fill(settings: Settings, known: Palms, size: int, shots: int = SHOTS) -> None:
    """Bring the gallery to `size` palms: the known ones first, then generated ones."""
    with closing(open_database(settings)) as database, database.read() as connection:
        held, first = state.read(connection).subjects, samples.within(connection, range(1, 2))
    if held > size or any(row.template != next(iter(known.values()))[0].template for row in first):
        raise SystemExit("The database has other palms, or other templates. Give the benchmark an empty one.")
    palms = chain(islice(known.items(), held, None), generated(range(max(held - len(known), 0), size)))
    with in_bulk(settings) as connection:
        for start in track(range(held, size, BATCH), "Filling", console=Console(stderr=True), transient=True):
            _store(connection, {id: its[:shots] for id, its in islice(palms, min(BATCH, size - start))})
            connection.commit()
    with closing(open_database(settings)) as database:
        while key_pages.pack(database):
            pass


@contextmanager
def in_bulk(settings: Settings) -> Iterator[Connection]:
    url = make_url(settings.database_url)
    engine = create_engine(url if url.drivername == "sqlite" else url.set(drivername="postgresql+psycopg"))
    sealed.attach(engine, settings.keyring)
    with engine.connect() as connection:
        if engine.name == "sqlite":  # The log would have everything written twice.
            for pragma in ("journal_mode = DELETE", "synchronous = OFF", "cache_size = -300000"):
                connection.exec_driver_sql(f"PRAGMA {pragma}")
            connection.info["sqlite_page_bytes"] = connection.exec_driver_sql("PRAGMA page_size").scalar()
        yield connection
    engine.dispose()


def _store(connection: Connection, batch: Palms) -> None:
    revision, now = state.gallery_changed(connection, subjects=len(batch)), tables.now()
    standing = {"revision": revision, "unseen_since": clock.stamp(connection)}
    people = [
        {"id": id, "folded_id": id, "metadata": {"name": f"Person {id[-7:]}", "email": f"{id}@example.org"}}
        for id in batch
    ]
    connection.execute(insert(tables.subjects), people)
    connection.execute(insert(tables.standings), [{"subject_id": id, **standing} for id in batch])
    palm_ids = _insert(connection, tables.palms, [{"subject_id": id} for id in batch])
    rows = [
        sample._asdict()
        | {"palm_id": palm_id, "revision": revision, "created_at": now, "mark": sample.digest[:16]}
        for palm_id, shots in zip(palm_ids, batch.values(), strict=True)
        for sample in shots
    ]
    pngs = [row.pop("png") for row in rows]
    rois = zip(_insert(connection, tables.samples, rows), pngs, strict=True)
    connection.execute(insert(tables.rois), [{"sample_id": id, "png": png} for id, png in rois])


def _insert(connection: Connection, table: tables.Table, rows: list[dict]) -> Sequence[int]:
    """Return the rows' ids. To return them in order, SQLite would insert one row at a time."""
    connection.execute(insert(table), rows)
    return connection.scalars(select(table.c.id).order_by(table.c.id.desc()).limit(len(rows))).all()[::-1]
