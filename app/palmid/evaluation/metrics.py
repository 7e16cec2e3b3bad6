"""Error rates as pure functions of counts and scores. A failure to score is a score of minus infinity."""

import math
from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

Scores = NDArray[np.float64]


class Rate(BaseModel, frozen=True):
    """A count, its percentage and the exact (Clopper-Pearson) 95% interval. None when nothing was tried."""

    count: int
    total: int
    percent: float | None = None
    interval: tuple[float, float] | None = None

    @classmethod
    def of(cls, outcomes: Iterable[object]) -> Self:
        """Return the share of the outcomes that are true."""
        truths = [bool(outcome) for outcome in outcomes]
        count, total = sum(truths), len(truths)
        if not total:
            return cls(count=0, total=0)
        low, high = _least_likely(count, total), 1 - _least_likely(total - count, total)
        return cls(count=count, total=total, percent=100 * count / total, interval=(100 * low, 100 * high))


def _least_likely(count: int, total: int) -> float:
    """Return the rate at which `count` or more of `total` come up with a chance of 2.5%."""
    # At any rate under count / total, the terms past ten standard deviations add nothing.
    counts = np.arange(count, min(total, count + 10 * math.isqrt(count) + 50) + 1)
    ways = math.lgamma(total + 1) - np.array(
        [math.lgamma(k + 1) + math.lgamma(total - k + 1) for k in counts]
    )
    low, high = 0.0, count / total
    while high - low > 1e-14:
        rate = (low + high) / 2
        chance = np.exp(ways + counts * math.log(rate) + (total - counts) * math.log1p(-rate)).sum()
        low, high = (rate, high) if chance < 0.025 else (low, rate)
    return low


class OperatingPoint(BaseModel, frozen=True):
    """Both errors when scores from `threshold` up are accepted."""

    threshold: float
    false_negatives: Rate
    false_positives: Rate

    @classmethod
    def at(cls, threshold: float, genuine: Scores, impostor: Scores) -> Self:
        return cls(
            threshold=threshold,
            false_negatives=Rate.of(genuine < threshold),
            false_positives=Rate.of(impostor >= threshold),
        )


def error_curve(genuine: Scores, impostor: Scores) -> tuple[Scores, Scores, Scores]:
    """Return rising thresholds, and the percentages of false positives and of false negatives at each."""
    scores = np.concatenate([genuine, impostor])
    scores = np.unique(scores[np.isfinite(scores)])
    thresholds = np.append(scores, np.nextafter(scores.max(initial=0), np.inf))
    positives = len(impostor) - np.searchsorted(np.sort(impostor), thresholds)
    negatives = np.searchsorted(np.sort(genuine), thresholds)
    return thresholds, 100 * positives / len(impostor), 100 * negatives / len(genuine)


def equal_error(genuine: Scores, impostor: Scores) -> tuple[float, OperatingPoint]:
    """Return the mean of the two error percentages where they are closest, and that point."""
    thresholds, positives, negatives = error_curve(genuine, impostor)
    closest = np.lexsort((positives + negatives, np.abs(positives - negatives)))[0]
    percent = float(positives[closest] + negatives[closest]) / 2
    return percent, OperatingPoint.at(thresholds[closest], genuine, impostor)


def at_false_positives(percent: float, genuine: Scores, impostor: Scores) -> OperatingPoint:
    """Return the lowest threshold that accepts at most `percent` of the impostors."""
    thresholds, positives, _ = error_curve(genuine, impostor)
    return OperatingPoint.at(thresholds[np.argmax(positives <= percent)], genuine, impostor)


def cumulative_matches(ranks: Iterable[int | None], deepest: int) -> list[Rate]:
    """Return the CMC from rank 1 to `deepest`. None is a probe whose palm was not listed."""
    ranks = list(ranks)
    return [Rate.of(rank is not None and rank <= k for rank in ranks) for k in range(1, deepest + 1)]
