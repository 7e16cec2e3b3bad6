"""The length of a matrix in every subspace at once.

Subspace l keeps some columns z_j of a matrix and multiplies them by its discriminants W, so the squared
length there is

    sum_j |W' z_j|^2  =  sum_(a, b) (W W')[a, b] * sum_j z_j[a] z_j[b].

The products z_j[a] z_j[b] are the same for all subspaces. Their sums are tabulated for every subset of a few
adjacent columns, so that a subspace looks up two or three sums for each (a, b) and multiplies once. That is
several times less work than projecting, whatever the number of discriminants.
"""

import numpy as np

from palmid.arrays import Floats, Ints
from palmid.kernels import kernel
from palmid.kernels.simd import LANES, add, aligned_zeros, load, multiply, repeat, store

GROUP = 6  # Columns to a table: 64 sums, few enough for the first-level cache.
STEP = 4  # Terms (a, b) summed side by side.


class Metric:
    """The quadratic forms W W' of an ensemble, laid out for `_squared_lengths`."""

    def __init__(self, columns: Ints, discriminants: Floats, width: int) -> None:
        exact = discriminants.astype(np.float64)
        forms = exact @ exact.mT
        forms = np.triu(forms) + np.triu(forms, 1)
        terms = np.argwhere(forms.any(axis=0))
        weights = forms[:, terms[:, 0], terms[:, 1]].astype(np.float32)
        padding = -len(terms) % STEP
        weights = np.pad(weights, ((0, 0), (0, padding))).reshape(len(columns), -1, STEP)
        self._weights = np.ascontiguousarray(weights.swapaxes(0, 1))
        self._terms = np.ascontiguousarray(np.pad(terms, ((0, padding), (0, 0))).reshape(-1, STEP, 2))

        groups = np.arange(-(-width // GROUP))
        bits = (columns[:, :, None] // GROUP == groups) << (columns[:, :, None] % GROUP)
        self._lookups = np.ascontiguousarray(((groups << GROUP) + bits.sum(axis=1)) * STEP)

    def squared_lengths(self, matrices: Floats) -> Floats:
        """Map (n, rows, width) to (subspaces, n)."""
        return _squared_lengths(np.ascontiguousarray(matrices), self._terms, self._weights, self._lookups)


@kernel
def _squared_lengths(matrices: Floats, terms: Ints, weights: Floats, lookups: Ints) -> Floats:
    count, rows, width = matrices.shape
    subspaces, groups = lookups.shape
    lengths = np.empty((subspaces, count), np.float32)
    batch = aligned_zeros(rows * width)
    sums = aligned_zeros((groups << GROUP) * STEP)
    totals = aligned_zeros(subspaces)
    for start in range(0, count, LANES):
        filled = min(LANES, count - start)
        batch[:, :filled] = matrices[start : start + filled].reshape(filled, rows * width).T
        totals[:] = 0
        for step in range(len(terms)):
            _tabulate(batch, width, terms[step], sums)
            _accumulate(sums, weights[step], lookups, totals)
        for subspace in range(subspaces):
            for lane in range(filled):
                lengths[subspace, start + lane] = max(totals[subspace, lane], 0)  # Rounding can cross zero.
    return lengths


@kernel
def _tabulate(batch: Floats, width: int, terms: Ints, sums: Floats) -> None:
    """Fill in each subset's sum: the subsets that hold a column are those before it, plus its product."""
    for column in range(width):
        first = (column // GROUP << GROUP) * STEP
        earlier = (1 << column % GROUP) * STEP
        for term in range(STEP):
            a, b = terms[term, 0], terms[term, 1]
            product = multiply(load(batch, a * width + column), load(batch, b * width + column))
            for row in range(first + term, first + earlier, STEP):
                store(sums, row + earlier, add(load(sums, row), product))


@kernel
def _accumulate(sums: Floats, weights: Floats, lookups: Ints, totals: Floats) -> None:
    for subspace in range(len(lookups)):
        row = lookups[subspace, 0]
        s0, s1, s2, s3 = load(sums, row), load(sums, row + 1), load(sums, row + 2), load(sums, row + 3)
        for group in range(1, lookups.shape[1]):
            row = lookups[subspace, group]
            s0, s1 = add(s0, load(sums, row)), add(s1, load(sums, row + 1))
            s2, s3 = add(s2, load(sums, row + 2)), add(s3, load(sums, row + 3))
        total = add(load(totals, subspace), multiply(s0, repeat(weights[subspace, 0])))
        total = add(total, multiply(s1, repeat(weights[subspace, 1])))
        total = add(total, multiply(s2, repeat(weights[subspace, 2])))
        store(totals, subspace, add(total, multiply(s3, repeat(weights[subspace, 3]))))
