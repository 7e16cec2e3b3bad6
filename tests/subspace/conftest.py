import numpy as np
import pytest


@pytest.fixture
def clusters():
    """Make (matrices, labels): noisy shots around one random matrix a class, the same on every call."""

    def make(classes, shots, shape=(12, 10), noise=1.0, seed=0):
        centres = np.random.default_rng(1234).normal(size=(classes, *shape))
        labels = np.repeat(np.arange(classes), shots)
        matrices = centres[labels] + noise * np.random.default_rng(seed).normal(size=(len(labels), *shape))
        return (100 + 10 * matrices).astype(np.float32), labels

    return make
