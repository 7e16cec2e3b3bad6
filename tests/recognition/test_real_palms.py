"""Accuracy on parts of the research databases, with every third palm a stranger."""

import numpy as np
import pytest

from palmid.capture import accept
from palmid.matching.probe import Probe
from palmid.recognition.admission import DuplicatePalmError, admit
from palmid.recognition.gallery import Sample
from palmid.recognition.model import train
from palmid.recognition.recognizer import Recognizer
from palmid.subspace.recipe import Recipe


def rois(palm):
    return [accept(path.read_bytes()).roi for path in sorted(palm.iterdir())]


def enrol(palms, shots):
    kept = [(n, name, roi) for n, (name, images) in enumerate(palms.items()) for roi in images[:shots]]
    samples = [Sample(i, n, name, None, Probe(roi).template) for i, (n, name, roi) in enumerate(kept)]
    return Recognizer().changed(samples).with_model(train(samples, Recipe()))


@pytest.mark.parametrize("border", [0, 10])
@pytest.mark.parametrize("name", ["tongji", "polyu-nir", "iitd", "polyu-loose"])
def test_palms_are_named_and_strangers_are_not(real_palms, name, border):
    def paint(roi):
        return np.pad(roi[border : len(roi) - border, border : roi.shape[1] - border], border)

    palms = {p.name: [paint(roi) for roi in rois(p)] for p in sorted((real_palms / name).iterdir())[:48]}
    strangers = [palms.pop(palm) for palm in list(palms)[2::3]]
    recognizer = enrol(palms, shots=3)
    named = [(p, recognizer.identify(Probe(roi)).subject_id) for p in palms for roi in palms[p][-2:]]
    assert all(answer in (palm, None) for palm, answer in named)
    assert sum(answer is None for _, answer in named) <= (4 if border else 1)
    assert not any(recognizer.identify(Probe(roi)).subject_id for s in strangers for roi in s[-4:])


def test_palms_listed_twice_are_duplicates(real_palms):
    again = sorted((real_palms / "iitd-again").iterdir())
    recognizer = enrol({palm.name: rois(real_palms / "iitd" / palm.name) for palm in again}, shots=3)
    for palm in again:
        with pytest.raises(DuplicatePalmError) as refusal:
            admit(recognizer, "new", [Probe(roi) for roi in rois(palm)], new_palm=False, force=False)
        assert refusal.value.subject_id == palm.name
