"""How much three valleys round a disc look like those between the four fingers of a hand."""

import numpy as np

from palmid.arrays import Floats
from palmid.kernels import kernel

# Mean and deviation of each of `_proportions`. The deviations are about twice those between hands on
# one device, to leave room for other devices and poses.
USUAL = (0.15, 1.15, 0.0, 0.0, 0.06, 0.0, 0.0)
SPREAD = (0.22, 0.22, 0.25, 0.08, 0.14, 0.12, 0.2)
CONTRAST_WEIGHT = 1.5  # Halving a valley's contrast costs as much as a proportion 1.4 deviations off.


@kernel
def likeliest_three(valleys: Floats) -> tuple[float, int, int]:
    """Return the best log-likelihood (at most 0), and its outer valleys: left, then right, fingers up."""
    best = -np.inf, 0, 0
    evidence = CONTRAST_WEIGHT * np.log(valleys[:, 2])
    for left in range(len(valleys)):
        for right in range(len(valleys)):
            for middle in range(len(valleys)):
                if left == right or middle in (left, right):
                    continue
                score = float(evidence[left] + evidence[middle] + evidence[right])
                if score <= best[0]:  # The rest only lowers it.
                    continue
                for index, value in enumerate(_proportions(valleys, left, middle, right)):
                    score -= 0.5 * ((value - USUAL[index]) / SPREAD[index]) ** 2
                if score > best[0]:
                    score -= _skipped(valleys, left, middle, right)
                if score > best[0]:
                    best = score, left, right
    return best


@kernel
def _skipped(valleys: Floats, left: int, middle: int, right: int) -> float:
    """A clear fourth valley among the three means that one of them is the thumb's, or the palm's edge."""
    penalty = 0.0
    for other in range(len(valleys)):
        _, _, _, along, above, _, _ = _proportions(valleys, left, other, right)
        if other != middle and abs(along) < 0.4 and abs(above) < 0.35:
            penalty = max(penalty, 2.0 * valleys[other, 2] / max(valleys[left, 2], valleys[right, 2]))
    return penalty


@kernel
def _tip(valleys: Floats, index: int) -> complex:
    return complex(valleys[index, 0], valleys[index, 1])


@kernel
def _proportions(valleys: Floats, left: int, middle: int, right: int) -> tuple[float, ...]:
    """Describe three valleys in the frame of the outer two. A mirror image scores the same."""
    first, between, last = _tip(valleys, left), _tip(valleys, middle), _tip(valleys, right)
    span = abs(last - first) + 1e-6
    upright = (last - first).conjugate() / span
    base = (first + last) / 2 * upright
    arch = (between * upright - base) / span
    return (
        np.log(span),  # The outer valleys are a little over a radius apart,
        -base.imag,  # about as far above the palm's centre,
        base.real,  # and to neither side of it.
        arch.real,  # The middle one is half-way between them, which the thumb's valley is not,
        -arch.imag,  # and a little higher.
        max(max(valleys[left, 3], valleys[right, 3]) - 0.25, 0.0),  # The palm's edge is no valley: too wide.
        max(valleys[middle, 3] - 0.7, 0.0),  # A scanner's block may widen the middle one.
    )
