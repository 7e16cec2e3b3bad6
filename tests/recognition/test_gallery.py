import random
from dataclasses import replace

import numpy as np

from palmid.matching.search_keys import get_keys
from palmid.recognition import gallery as module
from palmid.recognition.gallery import Gallery
from tests.recognition.support import probe, sample


def test_random_changes_agree_with_a_dictionary(monkeypatch):
    monkeypatch.setattr(module, "BATCH", 7)
    chance, gallery, expected = random.Random(0), Gallery(), {}
    for step in range(150):
        added = [replace(sample(chance.randrange(12)), id=10 * step + n) for n in range(chance.randrange(5))]
        removed = chance.sample(list(expected), min(len(expected), chance.randrange(2 + step // 20)))
        gallery = gallery.changed(added, [*removed, -1])
        expected = {s.id: s for s in [*expected.values(), *added] if s.id not in removed}
        assert list(gallery) == list(expected.values())
        assert len(gallery) == len(expected)
        assert gallery.of_subject("subject-3") == [s for s in expected.values() if s.palm_id == 3]
        found = gallery.nearest(probe(0).queries(1), 1000)
        assert found == {s.id: (s.palm_id, 0) for s in expected.values()}


def test_an_older_view_sees_removals_but_no_additions():
    old = Gallery().changed([sample(0), sample(1)])
    old.changed([sample(palm) for palm in range(2, 80)], [sample(0).id])
    assert list(old) == old.get(old.nearest(probe(2).queries(9), 5)) == [sample(1)]
    assert old.of_subject("subject-2") == old.get([sample(0).id]) == []


def test_a_removed_sample_leaves_no_key_behind():
    gallery = Gallery().changed([sample(1)]).changed(removed=[sample(1).id])
    assert not get_keys(gallery._blocks, np.arange(1)).any()


def test_subjects_who_share_a_number_are_told_apart(monkeypatch):
    monkeypatch.setattr(module, "_owner", lambda _: 7)
    assert Gallery().changed([sample(1), sample(2)]).of_subject("subject-2") == [sample(2)]
