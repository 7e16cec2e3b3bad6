"""Linear projections that differ only in their graphs: one scatter to enlarge, one to hold fixed."""

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.neighbors import kneighbors_graph

from palmid.arrays import Floats, Ints
from palmid.subspace.graphs import graph_scatter, neighbour_graphs
from palmid.subspace.scatter import Scatter, leading_eigenvectors, row_scatter, shrink

Criterion = Callable[[Floats, Ints], tuple[Scatter, Scatter]]

NEIGHBOURS = 5


class GraphEmbedding(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Project the rows of (n, h, w) matrices. Vectors, (n, w), are matrices of one row."""

    def __init__(self, criterion: Criterion, directions: int) -> None:
        self.criterion = criterion
        self.directions = directions

    def fit(self, X: Floats, y: ArrayLike) -> Self:
        centred = (X - X.mean(axis=0)).reshape(len(X), -1, X.shape[-1])
        enlarged, fixed = self.criterion(centred, np.unique(y, return_inverse=True)[1])
        self.basis_ = leading_eigenvectors(enlarged, self.directions, against=shrink(fixed, 0))
        return self

    def transform(self, X: Floats) -> Floats:
        return (X @ self.basis_).reshape(len(X), -1)


def variance(matrices: Floats, _classes: Ints) -> tuple[Scatter, Scatter]:
    """PCA."""
    return row_scatter(matrices), np.eye(matrices.shape[2])


def fisher(matrices: Floats, classes: Ints) -> tuple[Scatter, Scatter]:
    """LDA."""
    means = _class_means(matrices, classes)[classes]
    return row_scatter(means), row_scatter(matrices - means)


def locality(matrices: Floats, _classes: Ints) -> tuple[Scatter, Scatter]:
    """LPP: neighbours stay close, whatever their class."""
    graph = _heat_graph(matrices)
    return row_scatter(matrices, graph), row_scatter(matrices, sparse.diags_array(graph.sum(axis=1)))


def discriminant_locality(matrices: Floats, classes: Ints) -> tuple[Scatter, Scatter]:
    """DLPP: neighbouring classes' means move apart, and neighbours within a class stay close."""
    means = _class_means(matrices, classes)
    _, within = neighbour_graphs(matrices.reshape(len(matrices), -1), classes, NEIGHBOURS)
    return row_scatter(means, laplacian(_heat_graph(means))), graph_scatter(matrices, within)


def _class_means(matrices: Floats, classes: Ints) -> Floats:
    return np.array([matrices[classes == label].mean(axis=0) for label in range(classes.max() + 1)])


def _heat_graph(matrices: Floats) -> sparse.csr_array:
    """Join nearest neighbours with weights exp(-d^2 / t), where t is the mean d^2 of the edges."""
    vectors = matrices.reshape(len(matrices), -1)
    graph = sparse.csr_array(kneighbors_graph(vectors, min(NEIGHBOURS, len(vectors) - 1), mode="distance"))
    graph.data = np.exp(-(graph.data**2) / (np.mean(graph.data**2) or 1))
    return graph.maximum(graph.T)
