"""The majority vote."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from palmid.arrays import Floats


def tally(labels: ArrayLike, distances: Floats) -> list[tuple[Any, int]]:
    """Count one ballot a subspace, each a label and its distance. Return (label, votes), winner first.

    Of labels with equal votes, the one whose ballots have the smaller sum of distances comes first,
    and after that the one that sorts first.
    """
    names, ballots = np.unique(labels, return_inverse=True)
    votes = np.bincount(ballots)
    order = np.lexsort((np.bincount(ballots, distances), -votes))
    return list(zip(names[order].tolist(), votes[order].tolist(), strict=True))
