"""What training learns from a gallery, and its stored form."""

import hashlib
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from palmid.matching.template import TEMPLATE_VERSION, feature_matrices
from palmid.recognition.calibration import Calibration, RoiSource, calibrate
from palmid.recognition.gallery import Sample
from palmid.recognition.search import Usable
from palmid.subspace.ensemble import Ensemble
from palmid.subspace.recipe import Recipe

MODEL_VERSION = 1  # Raise this with any change to the stored form; stored models are then retrained.
TRAINING_SAMPLES = 20_000  # The scatter matrices are settled long before this many.
_HEADER = f"palmid model {MODEL_VERSION} for templates {TEMPLATE_VERSION}\n".encode()
_DIGEST = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Model:
    """Weights and calibration. It holds no sample, so it serves any gallery of the same device."""

    recipe: Recipe
    ensemble: Ensemble
    calibration: Calibration
    palms: int
    samples: int

    @property
    def subspaces(self) -> int:
        return self.ensemble.subspaces

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(
            buffer,
            allow_pickle=False,
            recipe=self.recipe.model_dump_json(),
            spread=self.calibration.spread,
            usable_key=self.calibration.usable.key,
            usable_code=self.calibration.usable.code,
            trained_on=(self.palms, self.samples),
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
            Calibration(arrays["spread"].item(), Usable(arrays["usable_key"], arrays["usable_code"])),
            *arrays["trained_on"].tolist(),
        )


def train(
    samples: Sequence[Sample],
    recipe: Recipe,
    roi_of: RoiSource,
    progress: Callable[[float], object] = lambda _done: None,
) -> Model:
    """Train on one sample or more. `roi_of` is asked for about a hundred of their ROIs."""
    palms = np.array([sample.palm_id for sample in samples])
    ensemble = recipe.fit(feature_matrices([sample.template for sample in samples], recipe.features), palms)
    progress(0.6)
    calibration = calibrate(samples, roi_of)
    progress(1.0)
    return Model(recipe, ensemble, calibration, len(np.unique(palms)), len(samples))
