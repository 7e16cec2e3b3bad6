"""Generated palms fill the large benchmark galleries, so they must score as real ones do."""

import numpy as np

from palmid.capture import accept
from palmid.matching.probe import Probe
from palmid.recognition.gallery import Sample
from palmid.recognition.search import compare
from palmid.synthetic.palm import generate_palm

PALMS = 24


def summary(pairs):
    """The lines' median agreement with their own palm, and its mean and deviation with others."""
    samples = [Sample(n, n, str(n), None, Probe(first).template) for n, (first, _) in enumerate(pairs)]
    probes = [Probe(second) for _, second in pairs]
    scores = np.array([compare(probe, samples).testimony.lines for probe in probes])
    impostors = scores[~np.eye(PALMS, dtype=bool)]
    return np.median(scores.diagonal()), impostors.mean(), impostors.std()


def first_and_last(folder):
    shots = sorted(folder.iterdir())
    return [accept(shot.read_bytes(), "roi").roi for shot in (shots[0], shots[-1])]


def test_scores_lie_within_the_range_of_real_devices(real_palms):
    real = np.array(
        [
            summary([first_and_last(palm) for palm in sorted((real_palms / name).iterdir())[:PALMS]])
            for name in ("tongji", "polyu-nir", "iitd")
        ]
    )
    generated = summary([(generate_palm(n, 0), generate_palm(n, 1)) for n in range(PALMS)])
    slack = 0.1 * real.mean(axis=0)  # For the sampling error of so few palms.
    assert np.all(real.min(axis=0) - slack < generated), (generated, real)
    assert np.all(generated < real.max(axis=0) + slack), (generated, real)
