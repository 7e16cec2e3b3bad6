"""From a target error rate to a threshold, and from scores to a name or nobody."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

# The best of n strangers' scores passes SPREAD * sqrt(ln(n / p)) with probability under p. The form is
# the tail of a sum of many small terms. Every device measured has a smaller spread than this one.
SPREAD = 0.056
# A smaller gallery is given the threshold of this many samples: its few strangers may be the
# enrolled person's other hand, or a relative's.
FEWEST_SAMPLES = 200
NARROW = 1.1  # A quick search that ends under this many times the threshold is followed by a thorough one.
CLEAR = 1.25  # A score is clear of a rival's at this many times it,
CLEAR_OF_MATCH = 1.5  # and at this many times that of a rival who passes the threshold too.
SURE_RIVAL = 1.4  # A rival at this many times the threshold has the same palm, however well another fits.


@dataclass(frozen=True)
class Policy:
    fpir: float = 1e-4  # The share of strangers' searches that may name somebody.
    fmr: float = 1e-5  # The share of impostors' verifications that may succeed.


def threshold(samples: int, rate: float, frames: int = 1) -> float:
    """Return the score that a stranger passes on one of `samples` samples at most at `rate`."""
    chances = 2 * frames * max(samples, FEWEST_SAMPLES)  # Each frame is tried mirrored too.
    return SPREAD * math.sqrt(math.log(chances / rate))


def growth(samples: int) -> float:
    """Return how many times the least threshold that of a gallery of this size is."""
    return threshold(samples, Policy.fpir) / threshold(0, Policy.fpir)


def stands_out(score: float, rivals: Sequence[float], least: float) -> bool:
    """Say whether a score passes the threshold `least` and is clear of every other subject's."""
    rival = max(rivals, default=0.0)
    if rival >= SURE_RIVAL * least:
        return False
    return score >= least and score >= rival * (CLEAR_OF_MATCH if rival >= least else CLEAR)
