import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError

from palmid.subspace.recipe import Recipe

SHAPES = {"lines": (96, 16), "pixels": (32, 32)}
RECIPES = [Recipe(method=method, features=features) for method in ("rss", "s2dldp") for features in SHAPES]


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: f"{recipe.method}-{recipe.features}")
@pytest.mark.parametrize(("palms", "shots"), [(1, 1), (1, 3), (2, 1), (6, 1), (6, 2)])
def test_a_tiny_gallery_trains_a_model_that_knows_later_palms(clusters, recipe, palms, shots):
    samples, labels = clusters(16, 3, SHAPES[recipe.features], noise=0.2)
    chosen = (labels < palms) & (np.arange(len(labels)) % 3 < shots)
    ensemble = recipe.fit(samples[chosen], labels[chosen])
    probes, _ = clusters(16, 1, SHAPES[recipe.features], noise=0.2, seed=1)
    for palm, probe in enumerate(probes):
        ballots = ensemble.lengths(probe - samples[::3]).argmin(axis=1)
        assert np.mean(ballots == palm) > 0.9


@pytest.mark.parametrize("recipe", RECIPES)
def test_identical_samples_train(recipe):
    samples = np.ones((4, *SHAPES[recipe.features]), np.float32)
    assert not recipe.fit(samples, np.array([7, 7, 9, 9])).lengths(samples - samples).any()


@pytest.mark.parametrize(
    "fields",
    [
        {"subspaces": 1, "eigenvectors": 16, "discriminants": 32},
        {"subspaces": 2000, "eigenvectors": 1, "discriminants": 1},
        {"features": "pixels", "image_size": 8},
        {"features": "pixels", "eigenvectors": 32, "discriminants": 32, "subspaces": 3},
        {"method": "s2dldp", "nonzeros": 32, "neighbours": 20, "projections": 16},
        {"method": "s2dldp", "features": "pixels", "image_size": 9, "projections": 9, "nonzeros": 1},
    ],
)
def test_every_bound_trains(clusters, fields):
    recipe = Recipe(**fields)
    samples, labels = clusters(4, 2, SHAPES[recipe.features])
    assert (recipe.fit(samples, labels).lengths(samples[:2] - samples[2:4]) > 0).all()
    assert Recipe.model_validate_json(recipe.model_dump_json()) == recipe


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"nonzeros": 4}, "rss on lines has no parameter nonzeros"),
        ({"image_size": 16}, "no parameter image_size"),
        ({"eigenvectors": 17}, "at most 16"),
        ({"features": "pixels", "image_size": 8, "discriminants": 9}, "at most 8"),
        ({"subspaces": 2001}, "less than or equal"),
        ({"subspace": 5}, "Extra inputs"),
    ],
)
def test_a_recipe_that_cannot_train_is_refused(fields, message):
    with pytest.raises(ValidationError, match=message):
        Recipe(**fields)


def test_pixels_default_to_the_papers_parameters():
    expected = {"seed": 0, "subspaces": 500, "eigenvectors": 8, "discriminants": 10, "image_size": 32}
    assert Recipe(features="pixels").parameters() == expected


WITHOUT_EXTRAS = """
import sys
sys.modules |= dict.fromkeys(["scipy", "sklearn", "matplotlib", "jinja2"])  # None makes an import fail.
import numpy as np, palmid, palmid.api.main, palmid.evaluation.run
from palmid import *
from palmid.subspace.recipe import Recipe

for method in ("rss", "s2dldp"):
    Recipe(method=method).fit(np.random.default_rng(0).random((6, 80, 16), np.float32), np.arange(6) // 2)
palmid.RSS
"""


def test_only_the_estimators_need_an_extra_and_they_name_it():
    done = subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS], capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].endswith(
        "need scikit-learn: install palmid with its extra 'sklearn'."
    )
