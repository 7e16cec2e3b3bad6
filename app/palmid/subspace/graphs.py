"""Nearest-neighbour graphs, built a strip of distances at a time."""

import numpy as np

from palmid.arrays import Floats, Ints
from palmid.subspace.scatter import Scatter, row_scatter

STRIP = 256  # Samples whose distances to all others are held at once.


def neighbour_graphs(vectors: Floats, classes: Ints, neighbours: int) -> tuple[Ints, Ints]:
    """Return the between-class and within-class graphs of (n, k) vectors, as (edges, 2) with none twice.

    Each sample is joined to its nearest `neighbours` of other classes and of its own, or to as many as exist.
    """
    half_norms = np.einsum("ij,ij->i", vectors, vectors) / 2
    between, within = [], []
    for start in range(0, len(vectors), STRIP):
        strip = slice(start, start + STRIP)
        distances = half_norms - vectors[strip] @ vectors.T  # Ordered as the distances are, row by row.
        np.fill_diagonal(distances[:, strip], np.inf)
        same = classes[strip, None] == classes
        between += _join_nearest(np.where(same, np.inf, distances), start, neighbours)
        within += _join_nearest(np.where(same, distances, np.inf), start, neighbours)
    return np.unique(np.sort(np.vstack(between)), axis=0), np.unique(np.sort(np.vstack(within)), axis=0)


def graph_scatter(matrices: Floats, edges: Ints) -> Scatter:
    """Return X' (L kron I) X for the graph's Laplacian L: the scatter of the differences along its edges."""
    pieces = np.array_split(edges, len(edges) // STRIP + 1)
    return np.asarray(sum(row_scatter(matrices[piece[:, 0]] - matrices[piece[:, 1]]) for piece in pieces))


def _join_nearest(distances: Floats, start: int, neighbours: int) -> list[Ints]:
    rows, edges = np.arange(len(distances)), []
    for _ in range(neighbours):
        nearest = distances.argmin(axis=1)
        edges.append(np.column_stack([start + rows, nearest])[np.isfinite(distances[rows, nearest])])
        distances[rows, nearest] = np.inf
    return edges
