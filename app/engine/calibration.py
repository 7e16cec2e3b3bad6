"""Learn from a gallery what its device adds to every palm, and how alike its strangers are."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from app.engine.arrays import Grey, Words
from app.engine.codes import BLOCKS, SKIN
from app.engine.decision import SPREAD, WIDEST_SPREAD
from app.engine.gallery import MemoryGallery, Sample
from app.engine.probe import Probe
from app.engine.search import THOROUGH, search
from app.engine.template import unpack

RoiSource = Callable[[int], Grey | None]  # By sample id; None once the sample is deleted.

FEWEST_PALMS = 12  # Both estimates rest on what most palms do, which a few odd ones cannot change.
SEARCHES = 100
FIXED = 0.4  # How far the palms agree on a point's bits, past chance, before it is put down to the device.
ALLOWANCE = 1.05  # The far tail is a little wider than the median suggests.


@dataclass(frozen=True)
class Calibration:
    spread: float = SPREAD
    usable: Words = field(default_factory=lambda: ~np.zeros(BLOCKS, np.uint64))  # The points of a code.


def calibrate(samples: Sequence[Sample], roi_of: RoiSource) -> Calibration:
    palms = list({sample.palm_id: sample for sample in samples}.values())
    if len(palms) < FEWEST_PALMS:
        return Calibration()
    usable = _varying_points(palms)
    gallery = MemoryGallery().changed(samples)
    best = []
    for sample in palms[:: math.ceil(len(palms) / SEARCHES)]:
        if (roi := roi_of(sample.id)) is not None:
            subjects = search(gallery, Probe(roi), THOROUGH, usable).by_subject()
            subjects.pop(sample.subject_id, None)
            best.append(max((score for _, score in subjects.values()), default=0))
    # Half of the strangers' searches pass the median, so it is the threshold for a rate of one half.
    spread = ALLOWANCE * float(np.median(best or [0])) / math.sqrt(math.log(2 * len(samples)))
    return Calibration(min(max(spread, SPREAD), WIDEST_SPREAD), usable)


def _varying_points(palms: Sequence[Sample]) -> Words:
    """Leave out the points at which different palms show the same: dirt, an overlay, a guide's edge."""
    codes = unpack([sample.template for sample in palms])["code"].copy()
    bits = np.unpackbits(codes[..., None].view(np.uint8), axis=-1, bitorder="little").view(np.int8)
    lean = ((2 * bits[:, :, :SKIN] - 1) * bits[:, :, SKIN:]).mean(axis=0)
    varying = np.abs(lean).mean(axis=1) < FIXED + 1 / math.sqrt(len(palms))
    return np.packbits(varying, axis=-1, bitorder="little").view(np.uint64)[:, 0]
