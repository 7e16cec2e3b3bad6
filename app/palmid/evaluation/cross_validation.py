"""Choose RSS's N and m as its paper does: by cross-validation on the enrolled shots, from 2, 4, ..., 30."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Floats, Ints
from palmid.evaluation.errors import EvaluationError
from palmid.evaluation.metrics import Rate
from palmid.evaluation.protocol import Split, Track, matrices_of, palms_of
from palmid.evaluation.results import Choice, CrossValidation
from palmid.evaluation.studies import allowed, varied
from palmid.subspace.ensemble import Ensemble
from palmid.subspace.recipe import Recipe

FOLDS = 4
FOLD_PROBES = 500
SUBSPACES = 50  # N and m rank alike with few subspaces.
GRID = range(2, 31, 2)


def cross_validate(recipe: Recipe, split: Split, track: Track) -> tuple[Recipe, CrossValidation]:
    """Return the recipe with the best N and m. Of equals, the nearest to its own are taken."""
    classes = np.unique(palms_of(split.enrolled), return_inverse=True)[1]
    folds = list(hold_out(classes, recipe.seed))
    if recipe.method != "rss" or not folds:
        raise EvaluationError(
            "Cross-validation chooses N and m of RSS, and needs two enrolled shots of a palm."
        )
    own = {name: int(recipe.parameters()[name]) for name in ("eigenvectors", "discriminants")}
    sizes, depths = (allowed(recipe, name, {*GRID, value}) for name, value in own.items())
    matrices, grid = matrices_of(split.enrolled, recipe.features), []
    for size in track(sizes, description="Cross-validating"):
        deepest = varied(recipe, subspaces=SUBSPACES, eigenvectors=size, discriminants=depths[-1])
        right = np.hstack(
            [
                wins(deepest.fit(matrices[~held], classes[~held]), matrices, classes, held, depths)
                for held in folds
            ]
        )
        grid += [
            Choice(eigenvectors=size, discriminants=depth, rank1=Rate.of(row))
            for depth, row in zip(depths, right, strict=True)
        ]
    best = min(
        grid,
        key=lambda choice: (
            -choice.rank1.count,
            sum(abs(getattr(choice, name) - value) for name, value in own.items()),
        ),
    )
    chosen = varied(recipe, eigenvectors=best.eigenvectors, discriminants=best.discriminants)
    return chosen, CrossValidation(folds=len(folds), chosen=best, grid=grid)


def hold_out(classes: Ints, seed: int) -> Iterator[NDArray[np.bool_]]:
    """Deal the samples, which come palm by palm, to the folds in turn. A palm's only shot is never held out.

    With two shots a palm, half of the palms thus keep both, and 2D-LDA still has a within-class scatter.
    """
    random, dealt = np.random.default_rng(seed), np.flatnonzero(np.bincount(classes)[classes] > 1)
    for fold in range(min(FOLDS, len(dealt))):
        yield np.isin(np.arange(len(classes)), random.permutation(dealt[fold::FOLDS])[:FOLD_PROBES])


def wins(
    ensemble: Ensemble, matrices: Floats, classes: Ints, held: NDArray[np.bool_], depths: Sequence[int]
) -> NDArray[np.bool_]:
    """Return, for each m in `depths`, whether each held-out sample's own class wins the vote outright.

    The first m discriminants are the same however many are kept, so each m adds to the distances of the last.
    """
    reduced, voted_for, probes = ensemble.reduce(matrices).mT, classes[~held], np.arange(held.sum())
    votes = np.zeros((len(depths), len(probes), classes.max() + 1), np.int16)
    for columns, discriminants in zip(ensemble.columns, ensemble.discriminants, strict=True):
        features = reduced[:, columns] @ discriminants
        nearness = np.zeros((len(probes), len(voted_for)), np.float32)  # (|p|^2 - |p - g|^2) / 2
        for step, (start, stop) in enumerate(pairwise([0, *depths])):
            part = features[:, :, start:stop].reshape(len(features), -1)
            gallery = part[~held]
            nearness += part[held] @ gallery.T
            nearness -= np.einsum("ij,ij->i", gallery, gallery) / 2
            votes[step, probes, voted_for[nearness.argmax(axis=1)]] += 1
    own = votes[:, probes, classes[held]]
    return np.asarray((votes >= own[..., None]).sum(axis=2) == 1)
