"""Nearest-neighbour graphs, built a strip of distances at a time."""

import numpy as np
from scipy import sparse

from palmid.arrays import Floats, Ints

STRIP = 256  # Samples whose distances to all others are held at once.


def neighbour_graphs(
    vectors: Floats, classes: Ints, neighbours: int
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return the between-class and within-class graphs of (n, k) vectors, symmetric and with weights of 1.

    Each sample is joined to its nearest `neighbours` of other classes and of its own, or to as many as exist.
    """
    half_norms = np.einsum("ij,ij->i", vectors, vectors) / 2
    between, within = [], []
    for start in range(0, len(vectors), STRIP):
        strip = slice(start, start + STRIP)
        distances = half_norms - vectors[strip] @ vectors.T  # Ordered as the distances are, row by row.
        np.fill_diagonal(distances[:, strip], np.inf)
        same = classes[strip, None] == classes
        between.append(_join_nearest(np.where(same, np.inf, distances), neighbours))
        within.append(_join_nearest(np.where(same, distances, np.inf), neighbours))
    return _symmetric(between), _symmetric(within)


def _join_nearest(distances: Floats, neighbours: int) -> sparse.csr_array:
    rows = np.arange(len(distances))
    edges = sparse.csr_array(distances.shape, dtype=np.float32)
    for _ in range(neighbours):
        nearest = distances.argmin(axis=1)
        exists = np.isfinite(distances[rows, nearest]).astype(np.float32)
        edges += sparse.csr_array((exists, (rows, nearest)), shape=distances.shape)
        distances[rows, nearest] = np.inf
    return edges


def _symmetric(strips: list[sparse.csr_array]) -> sparse.csr_array:
    graph = sparse.vstack(strips)
    return graph.maximum(graph.T)
