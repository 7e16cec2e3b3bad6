"""What training learns from a gallery, and its stored form."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from palmid.matching.template import TEMPLATE_VERSION, feature_matrices
from palmid.recognition.gallery import Sample
from palmid.subspace.ensemble import Ensemble
from palmid.subspace.recipe import Recipe

MODEL_VERSION = 2  # Raise this with any change to the stored form; stored models are then retrained.
TRAINING_SAMPLES = 10_000  # The scatter matrices are settled before this many, and each takes 20 kB to train.
# Marks tend to last, so those on a sample are on later ones too, and show when these agree as well. Until
# this many other palms have followed it, a sample is the likeliest to be the only one from a dirty reader.
PROVEN_BY = 3
_HEADER = f"palmid model {MODEL_VERSION} for templates {TEMPLATE_VERSION}\n".encode()
_DIGEST = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Model:
    """Weights. It holds no sample, so it serves any gallery of the same device."""

    recipe: Recipe
    ensemble: Ensemble
    palms: int
    samples: int
    proven_until: int  # Samples past this id get no credit from the vote, and are asked for more.

    @property
    def subspaces(self) -> int:
        return self.ensemble.subspaces

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(
            buffer,
            allow_pickle=False,
            recipe=self.recipe.model_dump_json(),
            trained_on=(self.palms, self.samples, self.proven_until),
            **self.ensemble.arrays(),
        )
        return _HEADER + hashlib.sha256(buffer.getvalue()).digest() + buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        if not data.startswith(_HEADER):
            raise ValueError("the stored model is of another version")
        digest, body = data[len(_HEADER) :][:_DIGEST], data[len(_HEADER) + _DIGEST :]
        if hashlib.sha256(body).digest() != digest:
            raise ValueError("the stored model is damaged")
        arrays = dict(np.load(io.BytesIO(body)))
        return cls(
            Recipe.model_validate_json(arrays["recipe"].item()),
            Ensemble.from_arrays(arrays),
            *arrays["trained_on"].tolist(),
        )


def train(samples: Sequence[Sample], recipe: Recipe) -> Model:
    """Train on one sample or more."""
    palms = np.array([sample.palm_id for sample in samples])
    ensemble = recipe.fit(feature_matrices([sample.template for sample in samples], recipe.features), palms)
    newest = {sample.palm_id: sample.id for sample in sorted(samples, key=lambda sample: sample.id)}
    return Model(
        recipe, ensemble, len(newest), len(samples), max(sorted(newest.values())[:-PROVEN_BY], default=-1)
    )
