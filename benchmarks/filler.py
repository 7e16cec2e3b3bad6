"""Generated palms to fill a gallery with.

A million would take an hour to draw. So only the first `POOL` are drawn whole, and each later one is
composed: every quarter of its templates comes from another palm of the pool. Its donors resemble each other,
since quarters picked at random would agree less with a probe than a whole palm does. See `scan.spread`.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from random import Random

import numpy as np

from palmid.arrays import Grey, Ints
from palmid.capture import encode_roi
from palmid.capture.picture import resize_roi
from palmid.matching.codes import BLOCKS
from palmid.matching.filters import SIDE
from palmid.matching.maps import MAP_SIDE, MAPS
from palmid.matching.probe import Probe
from palmid.matching.queries import _lattices
from palmid.matching.template import LAYOUT, PIXELS, TEMPLATE_VERSION, unpack
from palmid.recognition.enrolment import digest
from palmid.storage.records import NewSample
from palmid.synthetic.palm import generate_palm

SHOTS = 2
POOL = 4000
CHUNK = 1000  # Palms composed at once.
QUARTERS = 4
KIN = 12  # A palm's donors are among this many, which leaves millions of ways to compose one.
TYPICAL = 4  # The weight of the mean palm in their choice: it makes up for the seams between quarters.


def prepare(roi: Grey) -> NewSample:
    return NewSample(digest(roi), encode_roi(roi), TEMPLATE_VERSION, Probe(roi).template)


@cache
def whole(identity: int) -> list[NewSample]:
    return [prepare(generate_palm(identity, shot)) for shot in range(SHOTS)]


def generated(identities: range) -> Iterator[tuple[str, list[NewSample]]]:
    """Yield each palm's subject id and samples. A composed palm has a thumbnail in place of its ROIs."""
    thumbnail, random = encode_roi(resize_roi(generate_palm(0), 8)), Random(identities.start)
    for identity in identities:
        if identity < POOL:
            yield f"generated-{identity:08}", whole(identity)
            continue
        shots = [shot.tobytes() for shot in composed(identity // CHUNK)[identity % CHUNK]]
        samples = [NewSample(random.randbytes(32), thumbnail, TEMPLATE_VERSION, shot) for shot in shots]
        yield f"generated-{identity:08}", samples


@lru_cache(1)
def composed(chunk: int) -> Grey:
    """Return (CHUNK, SHOTS, bytes): templates. Both shots of a palm have the same donors."""
    random = np.random.default_rng(chunk)
    donors = _kin()[random.integers(POOL, size=CHUNK), random.integers(KIN, size=(QUARTERS, CHUNK))]
    return np.bitwise_or.reduce([part[each] for part, each in zip(_parts(), donors, strict=True)])


@cache
def _kin() -> Ints:
    """Return (POOL, KIN): the palms whose keys are most like each one's."""
    keys = np.array([unpack([sample.template for sample in whole(palm)])["key"] for palm in range(POOL)])
    signs = np.unpackbits(keys.view(np.uint8).reshape(POOL, -1), axis=1) * np.float32(2) - 1
    return np.argsort(-(signs + TYPICAL * signs.mean(axis=0)) @ signs.T)[:, :KIN]


@cache
def _parts() -> list[Grey]:
    """The pool's templates four times over, each with zeros outside one quarter."""
    data = b"".join(sample.template for identity in range(POOL) for sample in whole(identity))
    pool = np.frombuffer(data, np.uint8).reshape(POOL, SHOTS, -1)
    quarters = {
        "key": _quarters(SIDE).take(_lattices()[0], mode="clip"),
        "code": np.repeat(_quarters(int(BLOCKS**0.5)), LAYOUT["code"].itemsize // BLOCKS),
        "lines": np.tile(_quarters(MAP_SIDE), MAPS),
        "pixels": _quarters(PIXELS),
    }
    of_byte = np.concatenate([quarters[name] for name in LAYOUT.names])
    return [pool * (of_byte == quarter) for quarter in range(QUARTERS)]


def _quarters(side: int) -> Ints:
    """The quarter that each point of a square lattice lies in, row by row."""
    half = np.arange(side) >= side / 2
    return (2 * half[:, None] + half).ravel()
