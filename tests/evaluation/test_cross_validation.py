import numpy as np

from palmid.evaluation.cross_validation import hold_out, wins
from palmid.subspace.estimators import RSS


def test_the_shared_grid_gives_what_training_at_each_m_gives():
    random, classes = np.random.default_rng(0), np.repeat(np.arange(40), 4)
    images = (random.normal(size=(40, 12, 10))[classes] + 1.5 * random.normal(size=(160, 12, 10))).astype("f")
    held, depths = next(hold_out(classes, 0)), [1, 2, 5, 12]
    found = wins(RSS(15, 3, 12).learn(images[~held], classes[~held]), images, classes, held, depths)
    for depth, row in zip(depths, found, strict=True):
        shares = RSS(15, 3, depth).fit(images[~held], classes[~held]).predict_proba(images[held])
        assert row.tolist() == [own[palm] > np.delete(own, palm).max() for palm, own in enumerate(shares)]
    assert 0.2 < found.mean() < 0.9


def test_each_shot_is_held_out_once_and_every_fold_leaves_a_palm_with_two():
    classes = np.array([0, 0, 1, 2, 2, 3, 3, 4, 4])
    folds = list(hold_out(classes, 0))
    assert np.sum(folds, axis=0).tolist() == [1, 1, 0, 1, 1, 1, 1, 1, 1]
    assert {tuple(sorted(np.bincount(classes[~held]))) for held in folds} == {(1, 1, 1, 2, 2)}
