"""Generated palms, ready to store. They are kept in a cache, since 100,000 take minutes to make."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from palmid.arrays import Grey
from palmid.capture import encode_roi
from palmid.matching.probe import Probe
from palmid.matching.template import TEMPLATE_VERSION
from palmid.storage.records import NewSample
from palmid.synthetic.palm import generate_palm

SHOTS = 2
CHUNK = 500  # Palms in one file.


def prepare(roi: Grey) -> NewSample:
    digest = hashlib.sha256(roi.tobytes()).digest()
    return NewSample(digest, encode_roi(roi), TEMPLATE_VERSION, Probe(roi).template)


def generated(cache: Path, identities: range) -> Iterator[tuple[str, list[NewSample]]]:
    """Yield each palm's subject id and samples."""
    # Named by one sample, so that a change to the generator or the templates starts another folder.
    first = prepare(generate_palm(0, 0))
    folder = cache / hashlib.sha256(first.digest + first.template).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    samples: list[NewSample] = []
    for identity in identities:
        chunk, place = divmod(identity, CHUNK)
        if place == 0 or not samples:
            samples = _chunk(folder / f"{chunk}.npz", range(chunk * CHUNK, (chunk + 1) * CHUNK))
        yield f"generated-{identity:08}", samples[place * SHOTS : (place + 1) * SHOTS]


def _chunk(file: Path, identities: range) -> list[NewSample]:
    if not file.exists():
        made = [prepare(generate_palm(identity, shot)) for identity in identities for shot in range(SHOTS)]
        parts = [part for sample in made for part in (sample.digest, sample.png, sample.template)]
        unfinished = file.with_suffix(".part.npz")
        np.savez(
            unfinished, data=np.frombuffer(b"".join(parts), np.uint8), ends=np.cumsum([*map(len, parts)])
        )
        unfinished.rename(file)
    with np.load(file) as arrays:
        pieces = [piece.tobytes() for piece in np.split(arrays["data"], arrays["ends"][:-1])]
    return [
        NewSample(digest, png, TEMPLATE_VERSION, template)
        for digest, png, template in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True)
    ]
