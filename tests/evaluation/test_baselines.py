import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from palmid.evaluation.baselines.competitive_code import SIGNS, STRIDE, CompetitiveCode
from palmid.evaluation.baselines.embedding import (
    GraphEmbedding,
    discriminant_locality,
    fisher,
    locality,
    variance,
)
from palmid.evaluation.baselines.regression import LRC, SRC
from palmid.synthetic.palm import generate_palm


@pytest.mark.parametrize(
    ("criterion", "reference"),
    [
        (variance, lambda x, y: PCA(2).fit(x).components_.T),
        (fisher, lambda x, y: LinearDiscriminantAnalysis().fit(x, y).scalings_[:, :2]),
    ],
)
def test_the_solver_agrees_with_scikit_learn_on_vectors(criterion, reference):
    random = np.random.default_rng(0)
    labels = random.integers(5, size=90)
    vectors = (random.normal(size=(5, 6))[labels] + random.normal(size=(90, 6))).astype(np.float32)
    basis = GraphEmbedding(criterion, 2).fit(vectors, labels).basis_
    assert subspace_angles(basis, reference(vectors, labels)).max() < 1e-3


@pytest.mark.parametrize("criterion", [locality, discriminant_locality])
def test_locality_prefers_the_gap_between_two_bands_to_their_greater_length(criterion):
    labels = np.arange(200) % 2
    random = np.random.default_rng(0)
    points = np.column_stack([random.uniform(0, 30, 200), 3 * labels + random.normal(0, 0.01, 200)])
    along, across = GraphEmbedding(criterion, 1).fit(points.astype(np.float32), labels).basis_[:, 0]
    assert abs(across) > 10 * abs(along)


@pytest.mark.parametrize("classifier", [LRC(), SRC()])
def test_regression_knows_a_mixture_of_one_classs_samples(classifier):
    samples = np.random.default_rng(0).normal(size=(12, 30))
    samples /= np.linalg.norm(samples, axis=1, keepdims=True)
    mixtures = -0.8 * samples[0::2] - 0.6 * samples[1::2]  # Far from both, so a nearest neighbour fails.
    assert "".join(classifier.fit(samples, list("aabbccddeeff")).predict(mixtures)) == "abcdef"


def test_competitive_codes_differ_by_the_angle_between_orientations():
    steps = np.abs(np.arange(6) - np.arange(6)[:, None])
    assert np.array_equal((SIGNS[:, None] != SIGNS).sum(axis=2), np.minimum(steps, 6 - steps))


def test_competitive_code_bears_a_shift_and_other_light():
    rois = np.float32([generate_palm(identity) for identity in range(8)])
    probes = np.roll(rois, (2 * STRIDE, -2 * STRIDE), axis=(1, 2)) / 2 + 20
    assert CompetitiveCode().fit(rois, range(8)).predict(probes).tolist() == list(range(8))
