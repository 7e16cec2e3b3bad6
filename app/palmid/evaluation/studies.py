"""The papers' experiments: a subspace method alone, over the whole gallery."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product
from math import sqrt
from typing import Any, Literal

from palmid.arrays import Floats
from palmid.evaluation.errors import EvaluationError
from palmid.evaluation.metrics import Rate
from palmid.evaluation.protocol import (
    Accepted,
    Split,
    Track,
    accepted,
    matrices_of,
    palms_of,
    quietly,
    rois_of,
)
from palmid.evaluation.results import Choice, CrossValidation, Repeats, Sweep
from palmid.subspace.recipe import Recipe

Representation = Callable[[Sequence[Accepted]], Floats]

BATCH = 500  # Probes classified at once.
STUDY_PROBES = 600  # For each point of a sweep or of the grid; enough to show a curve's shape.
FOLDS = 4
GRID_SUBSPACES = 50  # N and m rank alike with few subspaces.
GRID = {"eigenvectors": (2, 4, 8, 12, 16, 24), "discriminants": (4, 10, 16, 24, 30)}
RSS_SWEEPS = {
    "subspaces": ("L", (1, 10, 50, 100, 300, 500)),
    "eigenvectors": ("N", (2, 4, 8, 12, 16, 22, 30)),
    "discriminants": ("m", (2, 4, 6, 10, 16, 22, 30)),
}
PROJECTIONS = (1, 2, 4, 6, 10, 16, 24, 31)
NONZEROS = (1, 4, 12, 20)
IMAGE_SIZES = (32, 64, 128)


def outcomes(classifier: Any, split: Split, represent: Representation, track: Track = quietly) -> list[bool]:
    """Fit a scikit-learn classifier to the gallery, and say of each probe whether it was named rightly."""
    probes, right = accepted(split.probes), []
    classifier.fit(represent(split.enrolled), palms_of(split.enrolled))
    for start in track(range(0, len(probes), BATCH), description="Voting over the whole gallery"):
        batch = probes[start : start + BATCH]
        right += (classifier.predict(represent(batch)) == palms_of(batch)).tolist()
    return right + [False] * (len(split.probes) - len(probes))


def rank1(recipe: Recipe, split: Split, track: Track = quietly) -> Rate:
    return Rate.of(outcomes(recipe.estimator(), split, partial(matrices_of, features=recipe.features), track))


def repeat(recipe: Recipe, split: Split, repeats: int, track: Track) -> Repeats:
    """Run with consecutive seeds. S2DLDP draws nothing at random, so it runs once."""
    seeds = range(recipe.seed, recipe.seed + (repeats if recipe.method == "rss" else 1))
    return Repeats.of([rank1(_with(recipe, seed=seed), split, track) for seed in seeds])


def cross_validate(recipe: Recipe, split: Split, track: Track) -> tuple[Recipe, CrossValidation]:
    """Choose N and m on the gallery alone: fold k holds out each palm's k-th shot.

    Of the settings within one standard error of the best, the nearest to the recipe's own is chosen.
    """
    folds = [fold for shot in range(FOLDS) if (fold := _hold_out(split, shot)).probes]
    if recipe.method != "rss" or not folds:
        raise EvaluationError(
            "Cross-validation chooses N and m of RSS, and needs two enrolled shots of a palm."
        )
    folds = [fold.with_probes(STUDY_PROBES // len(folds), recipe.seed) for fold in folds]
    own = {name: int(recipe.parameters()[name]) for name in GRID}
    axes = [_allowed(recipe, name, {*values, own[name]}) for name, values in GRID.items()]
    represent = partial(matrices_of, features=recipe.features)
    grid = []
    for n, m in track(list(product(*axes)), description="Cross-validating"):
        estimator = _with(recipe, subspaces=GRID_SUBSPACES, eigenvectors=n, discriminants=m).estimator()
        rate = Rate.of(right for fold in folds for right in outcomes(estimator, fold, represent))
        grid.append(Choice(eigenvectors=n, discriminants=m, rank1=rate))
    top = max((choice.rank1 for choice in grid), key=lambda rate: rate.count)
    enough = top.count - sqrt(top.count * (1 - top.count / top.total))
    best = min(
        (choice for choice in grid if choice.rank1.count >= enough),
        key=lambda choice: sum(abs(getattr(choice, name) - own[name]) for name in GRID),
    )
    chosen = _with(recipe, eigenvectors=best.eigenvectors, discriminants=best.discriminants)
    return chosen, CrossValidation(folds=len(folds), chosen=best, grid=grid)


def sweeps(recipe: Recipe, split: Split, track: Track) -> list[Sweep]:
    """Vary one parameter at a time, as in figure 2 of the RSS paper and figures 3 and 5 of the other."""
    split = split.with_probes(STUDY_PROBES, recipe.seed)
    rss, s2dldp = _for_method(recipe, "rss"), _for_method(recipe, "s2dldp")

    def curve(base: Recipe, name: str, values: Iterable[int]) -> dict[int, Rate]:
        steps = track(_allowed(base, name, values), description=f"Sweeping {name}")
        return {value: rank1(_with(base, **{name: value}), split) for value in steps}

    def at_size(side: int) -> dict[int, Rate]:
        """Templates hold 32 pixels a side, so this starts from the ROIs."""
        estimator = Recipe(method="s2dldp", features="pixels", nonzeros=s2dldp.nonzeros).estimator()
        represent = partial(rois_of, side=side)
        return {
            d: Rate.of(outcomes(estimator.set_params(image_size=None, projections=d), split, represent))
            for d in track(PROJECTIONS, description=f"Sweeping at {side} pixels")
        }

    by_k = {
        f"S2DLDP, K = {k}": curve(_with(s2dldp, nonzeros=k), "projections", PROJECTIONS) for k in NONZEROS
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


def _with(recipe: Recipe, **changes: int) -> Recipe:
    return recipe.model_copy(update=changes)


def _allowed(recipe: Recipe, name: str, values: Iterable[int]) -> list[int]:
    return sorted(value for value in values if value <= recipe.limits().get(name, value))


def _hold_out(split: Split, shot: int) -> Split:
    fold = Split({}, [], [])
    for palm, captures in split.gallery.items():
        held = captures[shot : shot + 1] if len(captures) > 1 else []
        fold.gallery[palm] = [capture for capture in captures if capture not in held]
        fold.probes.extend(held)
    return fold
