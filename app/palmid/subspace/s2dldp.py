"""Sparse two-dimensional local discriminant projections (S2DLDP).

Liu, Zhang and Jiang, "S2DLDP with its application to palmprint recognition".
Equation numbers are the paper's.
"""

import numpy as np

from palmid.arrays import Floats, Ints
from palmid.subspace.ensemble import Ensemble
from palmid.subspace.graphs import graph_scatter, neighbour_graphs
from palmid.subspace.lasso import lasso_path
from palmid.subspace.method import SubspaceMethod
from palmid.subspace.scatter import Scatter, leading_eigenvectors, row_scatter, shrink


class SparseProjections(SubspaceMethod):
    """What S2DLDP learns. `estimators.S2DLDP` describes the parameters."""

    def __init__(
        self,
        nonzeros: int = 4,
        neighbours: int = 1,
        projections: int | None = None,
        *,
        image_shape: tuple[int, int] | None = None,
        image_size: int | None = None,
        ridge: float = 0.01,
        shrinkage: float = 0.0,
    ) -> None:
        self.nonzeros = nonzeros
        self.neighbours = neighbours
        self.projections = projections
        self.image_shape = image_shape
        self.image_size = image_size
        self.ridge = ridge
        self.shrinkage = shrinkage

    def _learn(self, matrices: Floats, classes: Ints) -> Ensemble:
        _, height, width = matrices.shape
        count = min(6, width) if self.projections is None else self.projections
        if not (self.nonzeros >= 1 and self.neighbours >= 1 and 1 <= count <= width):
            raise ValueError(f"S2DLDP needs a non-zero weight, a neighbour and 1 to {width} projections")
        mean = matrices.mean(axis=0)
        centred = matrices - mean
        graphs = neighbour_graphs(centred.reshape(len(centred), -1), classes, self.neighbours)
        between, within = (graph_scatter(centred, graph) for graph in graphs)
        dense = leading_eigenvectors(between, count, shrink(within, self.shrinkage))  # Equation 6
        gram = shrink(row_scatter(centred), 0)
        sparse = np.column_stack([self._sparsify(gram, direction) for direction in dense.T])
        return Ensemble(mean, np.eye(height), sparse, [np.arange(count)], [np.eye(height)])

    def _sparsify(self, gram: Scatter, direction: Floats) -> Scatter:
        """Equation 5: regress the image rows on their dense projection, until K weights have entered."""
        path = lasso_path(gram + self.ridge * np.eye(len(gram)), gram @ direction)
        weights = np.zeros(len(gram))
        while np.count_nonzero(weights) < self.nonzeros and (later := next(path, None)) is not None:
            weights = max(weights, later, key=np.count_nonzero)
        weights[np.argsort(-np.abs(weights))[self.nonzeros :]] = 0  # Tied weights enter together.
        return weights / np.linalg.norm(weights)
