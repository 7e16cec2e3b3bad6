"""Learn from a gallery what its device adds to every palm, and how alike its strangers are."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Grey, Words
from palmid.matching.codes import SKIN
from palmid.matching.probe import Probe
from palmid.matching.template import unpack
from palmid.recognition.decision import SPREAD, WIDEST_SPREAD
from palmid.recognition.gallery import MemoryGallery, Sample
from palmid.recognition.search import THOROUGH, Usable, search

RoiSource = Callable[[int], Grey | None]  # By sample id; None once the sample is deleted.

FEWEST_PALMS = 12  # Both estimates rest on what most palms do, which a few odd ones cannot change.
SEARCHES = 100
FIXED = 0.4  # How far the palms agree on a bit, past chance, before it is put down to the device.
ALLOWANCE = 1.05  # The far tail is a little wider than the median suggests.


@dataclass(frozen=True)
class Calibration:
    spread: float = SPREAD
    usable: Usable = field(default_factory=Usable)


def calibrate(samples: Sequence[Sample], roi_of: RoiSource) -> Calibration:
    palms = list({sample.palm_id: sample for sample in samples}.values())
    if len(palms) < FEWEST_PALMS:
        return Calibration()
    usable = _varying(palms)
    gallery = MemoryGallery().changed(samples)
    best = []
    for sample in palms[:: math.ceil(len(palms) / SEARCHES)]:
        if (roi := roi_of(sample.id)) is not None:
            best.append(search(gallery, Probe(roi), THOROUGH, usable, besides=sample.subject_id).best)
    # Half of the strangers' searches pass the median, so it is the threshold for a rate of one half.
    spread = ALLOWANCE * float(np.median(best or [0])) / math.sqrt(math.log(2 * len(samples)))
    return Calibration(min(max(spread, SPREAD), WIDEST_SPREAD), usable)


def _varying(palms: Sequence[Sample]) -> Usable:
    """Leave out what different palms show alike: dirt, an overlay, the edge of a guide."""
    records = unpack([sample.template for sample in palms])
    key, code = _bits(records["key"]), _bits(records["code"])
    chance = 1 / math.sqrt(len(palms))
    key_lean = np.abs((2 * key - 1).mean(axis=0))
    code_lean = np.abs(((2 * code[:, :, :SKIN] - 1) * code[:, :, SKIN:]).mean(axis=0)).mean(axis=1)
    # A point's lean is a mean over its orientations, so it strays less by chance than one bit's.
    return Usable(_words(key_lean < FIXED + 3 * chance), _words(code_lean < FIXED + chance))


def _bits(words: Words) -> NDArray[np.int8]:
    return np.unpackbits(words.copy()[..., None].view(np.uint8), axis=-1, bitorder="little").view(np.int8)


def _words(bits: NDArray[np.bool_]) -> Words:
    return np.packbits(bits, axis=-1, bitorder="little").view(np.uint64)[..., 0]
