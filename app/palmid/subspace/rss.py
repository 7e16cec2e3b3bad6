"""Random subspace sampling (RSS).

Rida, Al Maadeed, Jiang, Fei and Bensrhair, "An ensemble learning method based on random subspace sampling
for palmprint identification". Equation numbers are the paper's.
"""

import numpy as np

from palmid.arrays import Floats, Ints
from palmid.subspace.ensemble import Ensemble
from palmid.subspace.method import SubspaceMethod
from palmid.subspace.scatter import Scatter, class_scatters, leading_eigenvectors, row_scatter, shrink


class RandomSubspaces(SubspaceMethod):
    """What RSS learns. `estimators.RSS` describes the parameters."""

    def __init__(
        self,
        subspaces: int = 500,
        eigenvectors: int | None = None,
        discriminants: int | None = None,
        *,
        pool: int | None = None,
        image_shape: tuple[int, int] | None = None,
        image_size: int | None = None,
        shared_rows: int | None = None,
        shrinkage: float = 0.0,
        random_state: int | None = 0,
    ) -> None:
        self.subspaces = subspaces
        self.eigenvectors = eigenvectors
        self.discriminants = discriminants
        self.pool = pool
        self.image_shape = image_shape
        self.image_size = image_size
        self.shared_rows = shared_rows
        self.shrinkage = shrinkage
        self.random_state = random_state

    def _learn(self, matrices: Floats, classes: Ints) -> Ensemble:
        _, height, width = matrices.shape
        pool, rows = min(self.pool or width, width), min(self.shared_rows or height, height)
        drawn = min(8, pool) if self.eigenvectors is None else self.eigenvectors
        kept = min(10, rows) if self.discriminants is None else self.discriminants
        if not (self.subspaces >= 1 and 1 <= drawn <= pool and 1 <= kept <= rows):
            raise ValueError(f"RSS needs a subspace, 1 to {pool} eigenvectors and 1 to {rows} discriminants")

        mean = matrices.mean(axis=0)
        centred = matrices - mean
        column_basis = leading_eigenvectors(row_scatter(centred), pool)  # Equation 1
        reduced = centred @ column_basis  # Equation 2
        row_basis = np.eye(height, dtype=np.float32)
        if rows < height:
            between, within = class_scatters(reduced, classes)
            row_basis = self._discriminate(between.sum(axis=0), within.sum(axis=0), rows)
            reduced = row_basis.T @ reduced

        random = np.random.default_rng(self.random_state)
        columns = np.array([random.permutation(pool)[:drawn] for _ in range(self.subspaces)])
        members = np.eye(pool)[columns].sum(axis=1)
        between, within = (np.tensordot(members, part, 1) for part in class_scatters(reduced, classes))
        return Ensemble(mean, row_basis, column_basis, columns, self._discriminate(between, within, kept))

    def _discriminate(self, between: Scatter, within: Scatter, count: int) -> Floats:
        """Equation 3."""
        return leading_eigenvectors(between, count, against=shrink(within, self.shrinkage))
