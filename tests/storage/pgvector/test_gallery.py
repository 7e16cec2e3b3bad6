"""The gallery in PostgreSQL, against the one in memory."""

import random
from contextlib import closing
from functools import cache

import numpy as np
import pytest

from palmid.capture import encode_roi
from palmid.matching.template import LAYOUT, TEMPLATE_VERSION
from palmid.recognition.gallery import FULL_SCAN, MemoryGallery
from palmid.runtime import stored_gallery
from palmid.runtime.setup import open_database
from palmid.runtime.stored_gallery import StoredGallery
from palmid.runtime.templates import to_samples
from palmid.settings import Settings
from palmid.storage import samples, search_keys, subjects
from palmid.storage.records import NewPalm, NewSample, NewSubject
from palmid.synthetic.palm import generate_palm
from tests.recognition.support import probe, sample
from tests.replicas import eventually

pytestmark = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


@pytest.fixture
def database(database_url):
    with closing(open_database(Settings(database_url=database_url, shortlist="pgvector"))) as database:
        yield database


@cache
def shot(palm):
    return NewSample(b"", encode_roi(generate_palm(palm, 0)), TEMPLATE_VERSION, sample(palm).template)


def add(database, subject_id, new):
    with database.write() as connection:
        subjects.add(connection, [NewSubject(subject_id, {})], [NewPalm(subject_id, new)])


def remove(database, subject_id):
    with database.write() as connection:
        subject = subjects.find(connection, subject_id)
        subjects.remove_samples(connection, subject, [sample.id for sample in subject.palms[0].samples])


def in_memory(database):
    with database.read() as connection:
        rows = [row for batch in samples.added_since(connection, 0) for row in batch]
        return MemoryGallery().changed(to_samples(rows))


def owners(found):
    return [sample.subject_id for sample in found]


def test_random_changes_agree_with_the_gallery_in_memory(database):
    chance, gallery, present = random.Random(0), StoredGallery(database), []
    for step in range(25):
        for change in range(chance.randrange(4)):  # Some come and go between two looks.
            if present and chance.random() < 0.4:
                remove(database, present.pop(chance.choice([0, -1])))
            else:
                present.append(f"{step}-{change}")
                add(database, present[-1], [shot(chance.randrange(30)) for _ in range(chance.randint(1, 3))])
        gallery, expected, queries = gallery.changed(), in_memory(database), probe(step).queries(128)
        assert len(gallery) == len(expected)
        assert gallery.get(range(50, 0, -1)) == expected.get(range(50, 0, -1))
        assert gallery.of_subject(f"{step}-0") == expected.of_subject(f"{step}-0")
        assert gallery.nearest(queries, 5) == expected.nearest(queries, 5)


def test_a_large_gallery_is_scanned_in_pages_or_asked_through_its_index(database, monkeypatch):
    monkeypatch.setattr(search_keys, "PAGE", 700)
    noise = np.random.default_rng(0)
    for palm in range(10):
        crowd = [
            noise.bytes(search_keys.SEARCH_KEY_BYTES).ljust(LAYOUT.itemsize) for _ in range(FULL_SCAN // 9)
        ]
        add(database, f"crowd-{palm}", [NewSample(b"", b"", TEMPLATE_VERSION, other) for other in crowd])
        add(database, str(palm), [shot(palm)])
    gallery, expected = StoredGallery(database).changed(), in_memory(database)
    for palm in range(10):
        queries = probe(palm).queries(2048)
        assert gallery.nearest(queries, 1) == expected.nearest(queries, 1) == expected.of_subject(str(palm))
        assert set(gallery.nearest(queries, 8)) == set(expected.nearest(queries, 8))

    monkeypatch.delattr(search_keys, "scan")
    for palm in range(10):
        queries = probe(palm, shot=0).queries(128)
        assert owners(gallery.nearest(queries, 1, exhaustive=False)) == [str(palm)]
        remove(database, str(palm))
        assert str(palm) not in owners(gallery.nearest(queries, 64, exhaustive=False))
    database.close()  # A connection reports its statistics when it ends.
    with database.connect() as connection:
        uses = "SELECT idx_scan FROM pg_stat_user_indexes WHERE starts_with(indexrelname, 'ix_search_keys_')"
        eventually(
            lambda: connection.exec_driver_sql(uses).scalar_one() == 20 * stored_gallery.INDEXED_POSES, 30
        )
