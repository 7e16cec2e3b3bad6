"""The lasso's path by least angle regression (Efron, Hastie, Johnstone and Tibshirani, 2004)."""

from collections.abc import Iterator

import numpy as np

from palmid.subspace.scatter import Scatter

TINY = 1e-9  # Of the first correlation.


def lasso_path(gram: Scatter, target: Scatter) -> Iterator[Scatter]:
    """Yield the weights wherever one is about to enter or has left, as the penalty falls to nothing."""
    weights, tiny = np.zeros(len(gram)), TINY * np.abs(target).max()
    active = np.arange(len(gram)) == np.abs(target).argmax()
    for _ in range(8 * len(gram)):  # Far more than a path takes. Only rounding could make one circle.
        correlations = target - gram @ weights
        level, direction = np.abs(correlations).max(), np.zeros(len(gram))
        if level <= tiny:
            return
        direction[active] = np.linalg.solve(gram[np.ix_(active, active)], np.sign(correlations[active]))
        slopes = gram @ direction
        with np.errstate(divide="ignore", invalid="ignore"):
            rising = np.where(slopes < 1, (level - correlations) / (1 - slopes), np.inf)
            falling = np.where(slopes > -1, (level + correlations) / (1 + slopes), np.inf)
            leaving = np.where(weights * direction < 0, -weights / direction, np.inf)
        steps = np.where(active, leaving, np.minimum(rising, falling))
        turning = steps.argmin()
        weights = weights + min(steps[turning], level) * direction
        if steps[turning] < level:
            weights[turning], active[turning] = 0, not active[turning]
        yield weights
