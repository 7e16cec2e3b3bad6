"""What a subspace method has learned: weights only, no samples."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from palmid.arrays import Floats, Ints
from palmid.subspace.metric import Metric

_STORED = ("mean", "row_basis", "column_basis", "columns", "discriminants")


class Ensemble:
    """L subspaces of h x w matrices. S2DLDP is an ensemble of one.

    All share one reduction, Z = row_basis' (X - mean) column_basis.
    Subspace l then sees discriminants[l]' Z[:, columns[l]]: equation 4 of the RSS paper.

    Shapes: mean (h, w), row_basis (h, r), column_basis (w, d), columns (L, N), discriminants (L, r, m).
    """

    def __init__(
        self,
        mean: ArrayLike,
        row_basis: ArrayLike,
        column_basis: ArrayLike,
        columns: ArrayLike,
        discriminants: ArrayLike,
    ) -> None:
        self.mean: Floats = np.ascontiguousarray(mean, np.float32)
        self.row_basis: Floats = np.ascontiguousarray(row_basis, np.float32)
        self.column_basis: Floats = np.ascontiguousarray(column_basis, np.float32)
        self.columns: Ints = np.ascontiguousarray(columns, np.int64)
        self.discriminants: Floats = np.ascontiguousarray(discriminants, np.float32)
        self._check()
        self.subspaces = len(self.columns)
        self.metric = Metric(self.columns, self.discriminants, self.column_basis.shape[1])

    def reduce(self, matrices: Floats) -> Floats:
        """Map (n, h, w) to the shared Z, (n, r, d)."""
        return self._project(np.asarray(matrices, np.float32) - self.mean)

    def features(self, reduced: Floats) -> Floats:
        """Map Z, (n, r, d), to its features in each subspace, transposed: (n, L, N, m)."""
        return reduced.mT[:, self.columns] @ self.discriminants

    def lengths(self, differences: Floats) -> Floats:
        """Return the Euclidean length of each (h, w) difference in each subspace, as (L, n)."""
        return np.sqrt(self.metric.squared_lengths(self._project(differences)))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: np.asarray(getattr(self, name)) for name in _STORED}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Undo `arrays`, ignoring other names. Raises ValueError if they are not an ensemble's."""
        if missing := [name for name in _STORED if name not in arrays]:
            raise ValueError(f"the ensemble lacks {', '.join(missing)}")
        return cls(*(arrays[name] for name in _STORED))

    def _project(self, matrices: Floats) -> Floats:
        return self.row_basis.T @ matrices @ self.column_basis

    def _check(self) -> None:
        """The kernels check no bounds, so damaged weights must stop here."""
        weights = (self.mean, self.row_basis, self.column_basis, self.discriminants)
        if not (
            [array.ndim for array in (*weights, self.columns)] == [2, 2, 2, 3, 2]
            and all(array.size and np.isfinite(array).all() for array in (*weights, self.columns))
            and self.mean.shape == (len(self.row_basis), len(self.column_basis))
            and self.discriminants.shape[:2] == (len(self.columns), self.row_basis.shape[1])
            and 0 <= self.columns.min() <= self.columns.max() < self.column_basis.shape[1]
            and (np.diff(np.sort(self.columns)) > 0).all()
        ):
            raise ValueError("the ensemble's arrays do not fit together")
