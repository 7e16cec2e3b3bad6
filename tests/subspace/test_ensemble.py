import io

import numpy as np
import pytest

from palmid.subspace.ensemble import Ensemble
from palmid.subspace.exact_vote import PAGE, ExactVote


def random_ensemble(random):
    height, width, rows, subspaces = random.integers(1, 20, size=4)
    pool = random.integers(1, 20)
    drawn = random.integers(1, pool + 1)
    return Ensemble(
        random.normal(size=(height, width)),
        random.normal(size=(height, rows)),
        random.normal(size=(width, pool)),
        [random.permutation(pool)[:drawn] for _ in range(subspaces)],
        random.normal(size=(subspaces, rows, random.integers(1, 9))),
    )


def plain_features(ensemble, matrices):
    z = ensemble.row_basis.T.astype(float) @ (matrices - ensemble.mean) @ ensemble.column_basis
    pairs = zip(ensemble.discriminants, ensemble.columns, strict=True)
    return np.array([w.T @ z[:, :, columns] for w, columns in pairs])


@pytest.mark.parametrize("seed", range(24))
def test_distances_equal_the_plain_projection(seed):
    random = np.random.default_rng(seed)
    ensemble = random_ensemble(random)
    probes, samples = random.normal(size=(2, [0, 1, 16, 37][seed % 4], *ensemble.mean.shape)).astype("f")
    expected = np.linalg.norm(
        plain_features(ensemble, probes) - plain_features(ensemble, samples), axis=(2, 3)
    )
    distances = ensemble.lengths(probes - samples)
    assert distances.dtype == np.float32
    np.testing.assert_allclose(distances, expected, atol=1e-3 * expected.max(initial=0))


@pytest.mark.parametrize("seed", range(8))
def test_a_poll_follows_its_changes_and_leaves_older_views_alone(seed):
    random = np.random.default_rng(seed)
    ensemble = random_ensemble(random)
    matrices = random.normal(size=(8 * PAGE, *ensemble.mean.shape)).astype("f")
    views, used = [(ExactVote(ensemble), [])], 0
    for count in (1, PAGE + 5, 3, 0, 2 * PAGE, 1, 17):
        poll, ids = views[-1]
        added = list(range(used, used + count))
        removed = {int(sample) for sample in ids if random.random() < 0.3} | {-7}
        used += count
        views.append((poll.changed(added, matrices[added], removed), sorted({*ids, *added} - removed)))

    for poll, ids in views[1:]:
        differences = plain_features(ensemble, matrices[ids]) - plain_features(ensemble, matrices[-1:])
        expected = (differences**2).sum(axis=(2, 3))
        assert len(poll) == len(ids)
        for winners, distances in (poll.nearest(matrices[-1]), poll.nearest_of_each(matrices[-3:])[-1]):
            chosen = expected[np.arange(len(expected)), [ids.index(winner) for winner in winners]]
            np.testing.assert_allclose(chosen, expected.min(axis=1), atol=1e-5 * expected.max())
            np.testing.assert_allclose(distances**2, chosen, atol=1e-5 * expected.max())


def test_the_first_of_equal_samples_wins_until_it_is_removed():
    ensemble = random_ensemble(np.random.default_rng(0))
    copies = np.ones((PAGE + 1, *ensemble.mean.shape), np.float32)
    poll = ExactVote(ensemble).changed(range(PAGE + 1), copies)
    foreseen = poll.foreseeing(copies[:1])
    assert set(foreseen.changed([], copies[:0], range(PAGE)).nearest(copies[0])[0]) == {PAGE}
    assert set(poll.nearest(copies[0])[0]) == {0}
    assert set(poll.changed([], copies[:0], range(PAGE)).nearest(copies[0])[0]) == {PAGE}
    with pytest.raises(ValueError, match="no samples"):
        poll.changed([], copies[:0], range(PAGE + 1)).nearest(copies[0])


def test_weights_survive_a_file():
    random = np.random.default_rng(1)
    ensemble, file = random_ensemble(random), io.BytesIO()
    np.savez(file, **ensemble.arrays())
    loaded = Ensemble.from_arrays(np.load(io.BytesIO(file.getvalue())))
    pair = random.normal(size=(2, 3, *ensemble.mean.shape)).astype("f")
    assert np.array_equal(loaded.lengths(pair[0] - pair[1]), ensemble.lengths(pair[0] - pair[1]))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("columns", lambda array: array + 100),
        ("columns", lambda array: array - 100),
        ("columns", lambda array: np.hstack([array, array])),
        ("discriminants", lambda array: array[1:]),
        ("row_basis", lambda array: array * np.nan),
        ("mean", lambda array: array.ravel()),
    ],
)
def test_damaged_weights_never_reach_a_kernel(name, damage):
    arrays = random_ensemble(np.random.default_rng(1)).arrays()
    with pytest.raises(ValueError, match="do not fit"):
        Ensemble.from_arrays(arrays | {name: damage(arrays[name])})
    del arrays[name]
    with pytest.raises(ValueError, match=f"lacks {name}"):
        Ensemble.from_arrays(arrays)
