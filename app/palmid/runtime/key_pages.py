"""Packing the gallery's entries into pages, and loading a large gallery from them."""

import time
from collections.abc import Iterator

import numpy as np

from palmid.recognition.gallery import ENTRY, Entries, entries_of
from palmid.runtime.templates import require_rebuilt, to_samples
from palmid.storage import key_pages, samples
from palmid.storage.database import Connection, Database

TURN_SECONDS = 0.1  # Other writers wait meanwhile.


def load(connection: Connection) -> Iterator[Entries]:
    require_rebuilt(connection)
    for number in key_pages.numbers(connection):
        stored = key_pages.read(connection, number)
        yield _from_samples(connection, number) if stored is None else np.frombuffer(stored, ENTRY)


def pack(database: Database) -> bool:
    """Make some of the pages that are missing. Say whether any were."""
    with database.connect() as connection:
        if not key_pages.missing(connection):
            return False
    with database.write() as connection:
        end = time.monotonic() + TURN_SECONDS
        for number in key_pages.missing(connection):
            key_pages.add(connection, number, _from_samples(connection, number).tobytes())
            if time.monotonic() > end:
                break
    return True


def _from_samples(connection: Connection, number: int) -> Entries:
    return entries_of(to_samples(samples.within(connection, key_pages.ids(number))))
