"""Strangers whose lines agree with a probe's show that its reader has marks, and which witness stops them.

That witness is then alone against many chances, so it must be surer.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Floats

Values = NDArray[Any]

SUSPECT = (0.15, 0.2)  # Over this range, the agreement of a stranger's lines ceases to be chance.
SOUND = 0.4  # A subject whom every witness gives this much is no stranger.
TWIN = 0.26  # Nor is the only rival who gets this much: that is the same palm under another id.
CROWD = 5  # This many suspect samples call for all of the caution.
FAILING = (0.15, 0.25)  # Over this range, a witness ceases to stop a stranger.
LEAD = 0.22  # About the threshold. A small crowd says little, so up to this much of a lead is taken on trust.


def suspects_of(lines: Values, scores: Floats, same: NDArray[np.bool_]) -> Values:
    """Row `n` says how far each sample is a stranger to sample `n` who bears marks."""
    best = (same * scores).max(axis=1, initial=0)
    rivals = ~same & (best >= TWIN)
    twin = rivals & (rivals @ (1 / same.sum(axis=1)) < 1.5)[:, None]
    return np.asarray((~same & ~twin & (best < SOUND)) * np.interp(lines, SUSPECT, (0, 1)))


def fullness(suspects: Values) -> Values:
    """Return the share of the caution that each number of suspects calls for."""
    return np.asarray(np.minimum(np.log1p(suspects) / np.log1p(CROWD), 1))


def stopped_by(witnesses: Floats, suspects: Values) -> Values:
    """Return (samples, witnesses): how many of each sample's suspects find that witness the weakest."""
    return np.asarray(suspects @ (witnesses == witnesses.min(axis=1, keepdims=True)))


def stopped_only_by(witness: int, witnesses: Floats, suspects: Values) -> Values:
    """Return how many of each sample's suspects satisfy all the other witnesses."""
    return np.asarray(suspects @ np.delete(np.interp(witnesses, FAILING, (0, 1)), witness, 1).prod(axis=1))


def lead(own: Values, witnesses: Floats, suspects: Values) -> Values:
    """Return how far each sample's `own` witnesses are ahead of its suspects', on those that stop these."""
    count = suspects.sum(axis=1)
    ahead = (stopped_by(witnesses, suspects) * own).sum(axis=1) - suspects @ witnesses.min(axis=1).clip(0)
    return np.where(count > 0, ahead / np.maximum(count, 1e-9) + LEAD * (1 - fullness(count)), 1)
