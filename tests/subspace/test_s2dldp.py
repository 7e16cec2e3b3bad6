import tracemalloc

import numpy as np
import pytest
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import cdist
from sklearn.linear_model import lars_path_gram

from palmid.subspace.estimators import S2DLDP
from palmid.subspace.graphs import STRIP, graph_scatter, neighbour_graphs
from palmid.subspace.lasso import lasso_path


def adjacency(edges, size):
    graph = np.zeros((size, size))
    np.add.at(graph, tuple(edges.T), 1)
    return graph + graph.T


@pytest.mark.parametrize("seed", range(20))
def test_the_lasso_path_is_scikit_learns(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(40, 12)).cumsum(axis=1)  # Columns so alike that some weights leave again.
    gram, target = rows.T @ rows, rows.T @ random.normal(size=40)
    expected = lars_path_gram(target, gram, n_samples=1, method="lasso")[2].T[1:]
    np.testing.assert_allclose(list(lasso_path(gram, target)), expected, atol=1e-6)


@pytest.mark.parametrize("neighbours", [1, 3])
def test_graphs_join_the_nearest_of_each_kind(neighbours):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(STRIP + 30, 5)).astype(np.float32)
    classes = random.integers(100, size=len(vectors))
    expected = np.zeros((2, len(vectors), len(vectors)))
    for i, order in enumerate(cdist(vectors, vectors).argsort()[:, 1:]):
        for same in (0, 1):
            nearest = order[(classes[order] == classes[i]) == same][:neighbours]
            expected[same, i, nearest] = expected[same, nearest, i] = 1
    assert np.array_equal(
        [adjacency(graph, len(vectors)) for graph in neighbour_graphs(vectors, classes, neighbours)], expected
    )


def test_the_scatter_is_the_papers_kronecker_product(clusters):
    images, labels = clusters(5, 3)
    images -= images.mean(axis=0)
    graph = neighbour_graphs(images.reshape(15, -1), labels, 2)[0]
    stacked = images.reshape(-1, 10)
    expected = stacked.T @ np.kron(laplacian(adjacency(graph, 15)), np.eye(12)) @ stacked
    np.testing.assert_allclose(graph_scatter(images, graph), expected, atol=0.5)


@pytest.mark.parametrize("nonzeros", [1, 4, 10, 20])
def test_projections_have_k_weights(clusters, nonzeros):
    weights = S2DLDP(nonzeros, projections=5).learn(*clusters(20, 3)).column_basis
    assert np.count_nonzero(weights, axis=0).tolist() == [min(nonzeros, 10)] * 5


def test_tied_columns_still_give_k_weights(clusters):
    images, labels = clusters(20, 3)
    weights = S2DLDP(1, projections=5).learn(np.concatenate([images, images], axis=2), labels).column_basis
    assert np.count_nonzero(weights, axis=0).tolist() == [1] * 5


def test_it_finds_the_columns_that_tell_classes_apart(clusters):
    def steady_in_two_columns(seed):
        images, labels = clusters(30, 3, noise=4, seed=seed)
        images[:, :, [2, 7]] = clusters(30, 3, noise=0.2, seed=seed)[0][:, :, [2, 7]]
        return images, labels

    model = S2DLDP(nonzeros=2, projections=2).fit(*steady_in_two_columns(0))
    assert set(np.abs(model.ensemble_.column_basis).argmax(axis=0)) <= {2, 7}
    assert model.score(*steady_in_two_columns(1)) == 1


def test_training_holds_no_samples_by_samples_matrix(clusters):
    images, labels = clusters(4000, 2, shape=(4, 6))
    tracemalloc.start()
    S2DLDP().learn(images, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(images) ** 2  # Less than one byte a pair.
