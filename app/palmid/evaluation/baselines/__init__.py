"""The methods that the two papers compare themselves with, at textbook settings."""

from functools import partial
from typing import Any

from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer

from palmid.arrays import Floats
from palmid.evaluation.baselines.competitive_code import CODED_SIDE, CompetitiveCode
from palmid.evaluation.baselines.embedding import (
    GraphEmbedding,
    discriminant_locality,
    fisher,
    locality,
    variance,
)
from palmid.evaluation.baselines.regression import LRC, SRC
from palmid.evaluation.metrics import Rate
from palmid.evaluation.protocol import Split, Track, matrices_of, rois_of
from palmid.evaluation.studies import outcomes
from palmid.matching.template import Features

COMPONENTS = 150  # PCA's, also before the other vector methods, whose scatters would be singular without it.
VECTOR_DIRECTIONS = 100
MATRIX_DIRECTIONS = 10  # The RSS paper's m.
NEED_TWO_SHOTS = {"LDA", "2D-LDA", "DLPP", "2D-DLPP"}


def compare_baselines(split: Split, features: Features, track: Track) -> dict[str, Rate | None]:
    """Return each baseline's rank-1, or None where the gallery has too few palms or shots for it."""
    shots = [len(captures) for captures in split.gallery.values() if captures]
    # A within-class scatter is too uncertain to invert with more dimensions than half its degrees of freedom.
    components = max(1, min(COMPONENTS, (sum(shots) - len(shots)) // 2 or sum(shots) - 1))
    rates: dict[str, Rate | None] = {}
    for name, classifier in track(list(classifiers(components).items()), description="Running the baselines"):
        on_rois = isinstance(classifier, CompetitiveCode)
        represent = partial(rois_of, side=CODED_SIDE) if on_rois else partial(matrices_of, features=features)
        learnable = len(shots) > 1 and (max(shots) > 1 or name not in NEED_TWO_SHOTS)
        rates[name] = Rate.of(outcomes(classifier, split, represent)) if learnable else None
    return rates


def classifiers(components: int) -> dict[str, Any]:
    def flat(*steps: Any) -> Any:
        return make_pipeline(FunctionTransformer(_flatten), *steps)

    def after_pca(*steps: Any) -> Any:
        return flat(PCA(components, random_state=0), *steps)

    def nearest() -> Any:
        return KNeighborsClassifier(1)

    return {
        "PCA": after_pca(nearest()),
        "2D-PCA": make_pipeline(GraphEmbedding(variance, MATRIX_DIRECTIONS), nearest()),
        "LDA": after_pca(LinearDiscriminantAnalysis(), nearest()),
        "2D-LDA": make_pipeline(GraphEmbedding(fisher, MATRIX_DIRECTIONS), nearest()),
        "LPP": after_pca(GraphEmbedding(locality, VECTOR_DIRECTIONS), nearest()),
        "2D-LPP": make_pipeline(GraphEmbedding(locality, MATRIX_DIRECTIONS), nearest()),
        "DLPP": after_pca(GraphEmbedding(discriminant_locality, VECTOR_DIRECTIONS), nearest()),
        "2D-DLPP": make_pipeline(GraphEmbedding(discriminant_locality, MATRIX_DIRECTIONS), nearest()),
        "LRC": flat(LRC()),
        "SRC": after_pca(Normalizer(), SRC()),
        "Competitive Code": CompetitiveCode(),
    }


def _flatten(matrices: Floats) -> Floats:
    return matrices.reshape(len(matrices), -1)
