import random
from dataclasses import replace

from palmid.recognition import gallery as module
from palmid.recognition.gallery import MemoryGallery
from tests.recognition.support import probe, sample


def test_random_changes_agree_with_a_dictionary():
    chance, gallery, expected = random.Random(0), MemoryGallery(), {}
    for step in range(150):
        added = [replace(sample(chance.randrange(12)), id=10 * step + n) for n in range(chance.randrange(5))]
        removed = chance.sample(list(expected), min(len(expected), chance.randrange(2 + step // 20)))
        gallery = gallery.changed(added, [*removed, -1])
        expected = {s.id: s for s in [*expected.values(), *added] if s.id not in removed}
        assert list(gallery) == list(expected.values())
        assert len(gallery) == len(expected)
        assert gallery.of_subject("subject-3") == [s for s in expected.values() if s.palm_id == 3]
        assert {s.id for s in gallery.nearest(probe(0).queries(1), 1000)} == set(expected)


def test_an_older_view_sees_removals_but_no_additions():
    old = MemoryGallery().changed([sample(0), sample(1)])
    old.changed([sample(palm) for palm in range(2, 80)], [sample(0).id])
    assert list(old) == old.nearest(probe(2).queries(9), 5) == [sample(1)]
    assert old.of_subject("subject-2") == old.get([sample(2).id]) == []


def test_a_large_gallery_is_searched_in_two_steps(monkeypatch):
    monkeypatch.setattr(module, "FULL_SCAN", 10)
    gallery = MemoryGallery().changed([sample(palm) for palm in range(80)])
    assert [gallery.nearest(probe(palm).queries(1000), 1) for palm in (3, 70)] == [[sample(3)], [sample(70)]]
