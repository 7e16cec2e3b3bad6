"""Scatter matrices, and the one eigenproblem that every method here ends in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Floats, Ints

Scatter = NDArray[np.float64]


def row_scatter(matrices: Floats, graph: Any = None) -> Scatter:
    """Return the sum of graph[i, j] X_i' X_j over (n, h, w), as (w, w). The default graph is the identity."""
    rows = matrices.reshape(-1, matrices.shape[2])
    mixed = rows
    if graph is not None:
        mixed = (graph.astype(np.float32) @ matrices.reshape(len(matrices), -1)).reshape(rows.shape)
    scatter = (rows.T @ mixed).astype(np.float64)
    return (scatter + scatter.T) / 2


def class_scatters(matrices: Floats, classes: Ints) -> tuple[Scatter, Scatter]:
    """Return the between-class and within-class scatter of each column of centred (n, h, w), as (w, h, h).

    A subspace's scatter is the sum of its columns'. `classes` counts from 0 without gaps.
    """
    _, height, width = matrices.shape
    sizes, order = np.bincount(classes)[:, None], np.argsort(classes, kind="stable")
    between, within = np.empty((2, width, height, height))
    for index in range(width):
        column = matrices[:, :, index].astype(np.float64)
        means = np.add.reduceat(column[order], sizes.cumsum() - sizes[:, 0]) / sizes
        deviations = column - means[classes]
        between[index], within[index] = (means * sizes).T @ means, deviations.T @ deviations
    return between, within


def shrink(scatter: Scatter, amount: float) -> Scatter:
    """Blend (..., k, k) with the identity, at a mean eigenvalue of 1. Zeros give the identity."""
    size = scatter.shape[-1]
    scale = np.trace(scatter, axis1=-2, axis2=-1)[..., None, None] / size
    amounts = np.where(scale > 0, max(amount, 1e-6), 1)  # The floor keeps a singular scatter invertible.
    blend: Scatter = (1 - amounts) * scatter / np.where(scale > 0, scale, 1) + amounts * np.eye(size)
    return blend


def leading_eigenvectors(scatter: Scatter, count: int, against: Scatter | None = None) -> Floats:
    """Solve scatter v = λ against v, with v' against v = 1. Return (..., k, count), largest λ first."""
    whitening = np.eye(scatter.shape[-1]) if against is None else np.linalg.inv(np.linalg.cholesky(against))
    vectors = np.linalg.eigh(whitening @ scatter @ whitening.mT).eigenvectors
    return np.asarray(whitening.mT @ vectors[..., ::-1][..., :count], np.float32)
