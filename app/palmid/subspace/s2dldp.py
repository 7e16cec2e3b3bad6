"""Sparse two-dimensional local discriminant projections (S2DLDP).

Liu, Zhang and Jiang, "S2DLDP with its application to palmprint recognition".
Equation numbers are the paper's.
"""

import numpy as np
from scipy.sparse.csgraph import laplacian
from sklearn.linear_model import lars_path_gram
from sklearn.metrics.pairwise import euclidean_distances

from palmid.arrays import Floats, Ints
from palmid.subspace.classifier import Scores, SubspaceClassifier
from palmid.subspace.ensemble import Ensemble
from palmid.subspace.graphs import neighbour_graphs
from palmid.subspace.scatter import Scatter, leading_eigenvectors, row_scatter, shrink


class S2DLDP(SubspaceClassifier):
    """Sparse projections that part near neighbours of different classes, then a nearest neighbour.

    One subspace casts one vote, so `predict_proba` is 0 or 1. `decision_function` ranks every class:
    it is minus the distance to the class's nearest sample.

    nonzeros: K, the most non-zero weights in a projection.
    neighbours: k, each sample's neighbours within its class and outside it.
    projections: d. None is 6, or all that there are.
    image_shape: the height and width of flattened images.
    image_size: reduce the matrices to this many pixels a side first.
    ridge: the elastic net's quadratic penalty, as a share of the mean variance.
    shrinkage: the identity's share in the within-class scatter.
    """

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
        between, within = (row_scatter(centred, laplacian(graph)) for graph in graphs)
        dense = leading_eigenvectors(between, count, shrink(within, self.shrinkage))  # Equation 6
        gram = shrink(row_scatter(centred), 0)
        sparse = np.column_stack([self._sparsify(gram, direction) for direction in dense.T])
        return Ensemble(mean, np.eye(height), sparse, [np.arange(count)], [np.eye(height)])

    def _keep(self, matrices: Floats) -> None:
        super()._keep(matrices)
        self.sample_features_ = self._features(matrices).astype(np.float64)

    def _scores(self, matrices: Floats) -> Scores:
        scores = np.full((len(self.classes_), len(matrices)), -np.inf)
        distances = euclidean_distances(self.sample_features_, self._features(matrices))
        np.maximum.at(scores, self.sample_classes_, -distances)
        return scores.T

    def _sparsify(self, gram: Scatter, direction: Floats) -> Scatter:
        """Equation 5: regress the image rows on their dense projection, until K weights have entered."""
        target = gram @ direction
        penalised = gram + self.ridge * np.eye(len(gram))
        path = lars_path_gram(target / np.abs(target).max(), penalised, n_samples=1, method="lasso")[2]
        counts = np.minimum(np.count_nonzero(path, axis=0), self.nonzeros)
        weights: Scatter = path[:, counts.argmax()]
        weights[np.argsort(-np.abs(weights))[self.nonzeros :]] = 0  # Tied weights enter together.
        return weights / np.linalg.norm(weights)
