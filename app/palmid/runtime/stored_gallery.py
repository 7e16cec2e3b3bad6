"""A gallery that stays in PostgreSQL, for a replica that cannot hold it: PALMID_SHORTLIST=pgvector."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from palmid.matching.search_keys import KEY_WORDS, Queries, rank_keys
from palmid.matching.template import TEMPLATE_VERSION
from palmid.recognition.gallery import FINALISTS, FULL_SCAN, Sample, likeliest
from palmid.runtime.templates import rebuild, to_samples
from palmid.storage import sample_count, samples, search_keys, state
from palmid.storage.database import Database, SetupError, StorageError

INDEXED_POSES = 5  # The index takes one pose at a time: the central one, and a step to each side.
NEIGHBOURS = 100  # Asked of the index for each pose.

NO_PIXELS = "A model on pixels polls every sample in memory, which PALMID_SHORTLIST=pgvector rules out."
RETRAIN = "Train on lines through a replica with PALMID_SHORTLIST=memory."


def prepare(database: Database) -> None:
    if database.file:
        raise SetupError("PALMID_SHORTLIST=pgvector needs PostgreSQL, and PALMID_DATABASE_URL is SQLite.")
    with database.connect() as connection:
        if state.read(connection).recipe.get("features") == "pixels":
            raise SetupError(f"{NO_PIXELS} {RETRAIN}")
    repair(database)


def is_intact(database: Database) -> bool:
    with database.connect() as connection:
        return search_keys.is_intact(connection, TEMPLATE_VERSION)


def repair(database: Database) -> None:
    rebuild(database)  # First, or the index would be made of keys that are about to be replaced.
    search_keys.prepare(database, TEMPLATE_VERSION)


@dataclass(frozen=True)
class StoredGallery:
    """Holds only its size. Every other answer is the database's of that moment."""

    database: Database
    counted: sample_count.SampleCount = field(default_factory=sample_count.SampleCount)

    def __len__(self) -> int:
        return self.counted.size

    def __iter__(self) -> Iterator[Sample]:
        raise StorageError(f"{NO_PIXELS} {RETRAIN}")  # Another replica has trained one.

    def get(self, ids: Iterable[int]) -> list[Sample]:
        wanted = list(ids)
        with self.database.read() as connection:
            found = {sample.id: sample for sample in to_samples(samples.with_ids(connection, wanted))}
        return [found[sample_id] for sample_id in wanted if sample_id in found]

    def of_subject(self, subject_id: str) -> list[Sample]:
        with self.database.read() as connection:
            return to_samples(samples.of_subject(connection, subject_id))

    def nearest(self, queries: Queries, count: int, *, exhaustive: bool = True) -> list[Sample]:
        if exhaustive or len(self) <= FULL_SCAN:
            pages = search_keys.scan(self.database)
        else:
            wanted = [key.tobytes() for key in queries.keys[:INDEXED_POSES]]
            pages = search_keys.near(self.database, wanted, NEIGHBOURS)
        ids, keys = np.empty(0, np.int64), np.empty((0, KEY_WORDS), np.uint64)
        for page in pages:
            ids = np.concatenate([ids, np.frombuffer(page.sample_ids, ">i8")])
            keys = np.concatenate([keys, np.frombuffer(page.keys, "<u8").reshape(-1, KEY_WORDS)])
            if len(ids) > FULL_SCAN:
                rows, _ = rank_keys(likeliest(queries, len(self)), keys, FINALISTS * count)
                ids, keys = ids[rows], keys[rows]
        return self.get(ids[rank_keys(queries, keys, count)[0]].tolist())

    def changed(self, added: Sequence[Sample] = (), removed: Iterable[int] = ()) -> "StoredGallery":
        """The database has the changes already, so only the size is brought up to date."""
        with self.database.read() as connection:
            if not search_keys.is_intact(connection, TEMPLATE_VERSION):  # A new palm's key may be missing.
                raise StorageError("the table of search keys has yet to be repaired")
            return replace(self, counted=sample_count.update(connection, self.counted))
