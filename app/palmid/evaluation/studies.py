"""The papers' experiments: a subspace method alone, over the whole gallery."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from palmid.arrays import Floats
from palmid.evaluation.metrics import Rate
from palmid.evaluation.protocol import (
    Accepted,
    Split,
    Track,
    accepted,
    matrices_of,
    palms_of,
    rois_of,
)
from palmid.evaluation.results import Sweep
from palmid.subspace.exact_vote import ExactVote
from palmid.subspace.method import SubspaceMethod
from palmid.subspace.recipe import Recipe
from palmid.subspace.s2dldp import SparseProjections
from palmid.subspace.tally import tally

Representation = Callable[[Sequence[Accepted]], Floats]

BATCH = 500  # Probes classified at once.
STUDY_PROBES = 600  # For each point of a sweep; enough to show a curve's shape.
RSS_SWEEPS = {
    "subspaces": ("L", (1, 10, 50, 100, 300, 500)),
    "eigenvectors": ("N", (2, 4, 8, 12, 16, 22, 30)),
    "discriminants": ("m", (2, 4, 6, 10, 16, 22, 30)),
}
PROJECTIONS = (1, 2, 4, 6, 10, 16, 24, 31)
NONZEROS = (1, 4, 12, 20)
IMAGE_SIZES = (32, 64, 128)


class Voter:
    """A method and its vote, with as much of a classifier as `outcomes` uses."""

    def __init__(self, method: SubspaceMethod) -> None:
        self._method = method

    def fit(self, matrices: Floats, palms: Sequence[str]) -> None:
        self._palms, self._classes = np.unique(palms, return_inverse=True)
        self._poll = ExactVote(self._method.weights(matrices, palms)).changed(range(len(matrices)), matrices)

    def predict(self, matrices: Floats) -> NDArray[np.str_]:
        ballots = self._poll.nearest_of_each(matrices)
        return self._palms[[tally(self._classes[nearest], distances)[0][0] for nearest, distances in ballots]]


def outcomes(classifier: Any, split: Split, represent: Representation) -> list[bool]:
    """Fit a classifier to the gallery, and say of each probe whether it was named rightly."""
    probes, right = accepted(split.probes), []
    classifier.fit(represent(split.enrolled), palms_of(split.enrolled))
    for start in range(0, len(probes), BATCH):
        batch = probes[start : start + BATCH]
        right += (classifier.predict(represent(batch)) == palms_of(batch)).tolist()
    return right + [False] * (len(split.probes) - len(probes))


def rank1(recipe: Recipe, split: Split) -> Rate:
    return Rate.of(outcomes(Voter(recipe.learner()), split, partial(matrices_of, features=recipe.features)))


def repeat(recipe: Recipe, split: Split, repeats: int, pool: Executor) -> list[Future[Rate]]:
    """Start runs with consecutive seeds. S2DLDP draws nothing at random, so it runs once."""
    seeds = range(recipe.seed, recipe.seed + (repeats if recipe.method == "rss" else 1))
    return [pool.submit(rank1, varied(recipe, seed=seed), split) for seed in seeds]


def sweeps(recipe: Recipe, split: Split, track: Track) -> list[Sweep]:
    """Vary one parameter at a time, as in figure 2 of the RSS paper and figures 3 and 5 of the other."""
    split = split.with_probes(STUDY_PROBES, recipe.seed)
    rss, s2dldp = _for_method(recipe, "rss"), _for_method(recipe, "s2dldp")

    def curve(base: Recipe, name: str, values: Iterable[int]) -> dict[int, Rate]:
        steps = track(allowed(base, name, values), description=f"Sweeping {name}")
        return {value: rank1(varied(base, **{name: value}), split) for value in steps}

    def at_size(side: int) -> dict[int, Rate]:
        """Templates hold 32 pixels a side, so this starts from the ROIs."""
        nonzeros = int(s2dldp.parameters()["nonzeros"])
        represent = partial(rois_of, side=side)
        return {
            d: Rate.of(outcomes(Voter(SparseProjections(nonzeros, projections=d)), split, represent))
            for d in track(PROJECTIONS, description=f"Sweeping at {side} pixels")
        }

    by_k = {
        f"S2DLDP, K = {k}": curve(varied(s2dldp, nonzeros=k), "projections", PROJECTIONS) for k in NONZEROS
    }
    by_size = {f"S2DLDP, {side} px": at_size(side) for side in IMAGE_SIZES}
    return [
        *(
            Sweep(title=f"RSS: {name}", parameter=symbol, curves={"RSS": curve(rss, name, values)})
            for name, (symbol, values) in RSS_SWEEPS.items()
        ),
        Sweep(title="S2DLDP: non-zero weights", parameter="d", curves=by_k),
        Sweep(title="S2DLDP: image size, on pixels", parameter="d", curves=by_size),
    ]


def _for_method(recipe: Recipe, method: Literal["rss", "s2dldp"]) -> Recipe:
    """The recipe itself, or the other method's defaults on the same features."""
    if recipe.method == method:
        return recipe
    return Recipe(method=method, features=recipe.features, seed=recipe.seed)


def varied(recipe: Recipe, **changes: int) -> Recipe:
    return recipe.model_copy(update=changes)


def allowed(recipe: Recipe, name: str, values: Iterable[int]) -> list[int]:
    return sorted(value for value in values if value <= recipe.limits().get(name, value))
