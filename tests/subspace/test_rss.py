from collections import Counter

import cv2
import numpy as np
import pytest

from palmid.subspace.estimators import RSS
from palmid.subspace.tally import tally


def literal_ballots(images, labels, probes, draws, m):
    """Section 3 of the paper, line by line. Returns each probe's nearest sample in each subspace."""
    images, probes = images.astype(float), probes.astype(float)
    mean = images.mean(axis=0)
    covariance = sum((x - mean).T @ (x - mean) for x in images) / len(images)
    r_star = np.linalg.eigh(covariance)[1][:, ::-1]
    ballots = []
    for draw in draws:
        z = images @ r_star[:, draw]
        between = within = 0
        for label in set(labels):
            members = z[labels == label]
            centre = members.mean(axis=0)
            between += len(members) * (centre - z.mean(axis=0)) @ (centre - z.mean(axis=0)).T
            within += sum((member - centre) @ (member - centre).T for member in members)
        values, vectors = np.linalg.eig(np.linalg.inv(within) @ between)
        w = vectors[:, np.argsort(-values)[:m]]
        w /= np.sqrt(np.diag(w.T @ within @ w))  # The paper leaves the scale open.
        b = w.T @ z
        ballots.append([np.linalg.norm(b - w.T @ x @ r_star[:, draw], axis=(1, 2)).argmin() for x in probes])
    return np.transpose(ballots)


def test_the_fast_vote_is_the_papers(clusters):
    images, labels = clusters(40, 4, noise=2)
    images = images[:-3]  # Classes of unequal size, and a part-filled tile.
    labels = labels[:-3]
    probes, _ = clusters(40, 1, noise=2, seed=1)
    rss = RSS(subspaces=31, eigenvectors=4, discriminants=5).fit(images, labels)

    expected = literal_ballots(images, labels, probes, rss.ensemble_.columns, m=5)

    assert min(len(set(labels[row])) for row in expected) > 1, "the subspaces should disagree"
    assert np.array_equal([rss.vote_.nearest(probe)[0] for probe in probes], expected)
    for winner, shares, row in zip(rss.predict(probes), rss.predict_proba(probes), expected, strict=True):
        votes = Counter(labels[row])
        assert votes[winner] == max(votes.values())
        assert shares.tolist() == [votes[label] / 31 for label in range(40)]


def test_ties_go_to_the_nearer_label_and_then_to_the_first():
    labels = ["d", "c", "c", "b", "b", "a", "a", "e", "e", "e"]
    distances = np.float32([0, 1, 1, 1, 2, 2, 1, 9, 9, 9])
    assert tally(labels, distances) == [("e", 3), ("c", 2), ("a", 2), ("b", 2), ("d", 1)]


def test_the_seed_fixes_the_subspaces(clusters):
    data = clusters(5, 3)
    first, again, other = (RSS(9, random_state=seed).fit_transform(*data) for seed in (1, 1, 2))
    assert first.shape == (15, 9 * 8 * 10)
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_the_scores_are_the_votes_and_show_who_won_a_tie(clusters):
    rss = RSS(2).fit(*clusters(9, 2))
    probes, _ = clusters(30, 1, noise=3, seed=1)
    tallies = [tally(rss.sample_classes_[ids], apart) for ids, apart in map(rss.vote_.nearest, probes)]
    extra = rss.decision_function(probes) - rss.predict_proba(probes)
    assert rss.predict(probes).tolist() == [votes[0][0] for votes in tallies]
    assert extra.sum(axis=1).tolist() == [0.25 * (len(votes) == 2) for votes in tallies]
    assert (rss.predict(probes) != rss.predict_proba(probes).argmax(axis=1)).any(), "there should be ties"


def test_image_size_is_the_same_as_resizing_first(clusters):
    images, labels = clusters(8, 3, shape=(32, 32))
    small = np.array([cv2.resize(image, (12, 12), interpolation=cv2.INTER_AREA) for image in images])
    folded = RSS(7, image_size=12).learn(images, labels).lengths(images[:5] - images[5:10])
    np.testing.assert_allclose(
        folded, RSS(7).learn(small, labels).lengths(small[:5] - small[5:10]), rtol=1e-3
    )


@pytest.mark.parametrize("parameters", [{"eigenvectors": 11}, {"discriminants": 13}, {"subspaces": 0}])
def test_impossible_parameters_are_refused(clusters, parameters):
    with pytest.raises(ValueError, match="1 to 10 eigenvectors and 1 to 12 discriminants"):
        RSS(**parameters).fit(*clusters(3, 2))
