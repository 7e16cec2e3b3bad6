"""Competitive Code: the orientation of the darkest line at each point, compared by angle."""

from itertools import product
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from palmid.arrays import Floats

CODED_SIDE = 128
STRIDE = 4  # The code is 32 x 32.
SHIFT = 2  # Points of the code that a probe may move each way.
ORIENTATIONS = 6
# Three signs for each orientation, such that the number that differ is the angle between two, in steps.
SIGNS = np.array(
    [[1 if bit < winner <= bit + 3 else -1 for bit in range(3)] for winner in range(6)], np.float32
)


class CompetitiveCode(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A nearest neighbour among (n, 128, 128) ROIs."""

    def fit(self, X: Floats, y: ArrayLike) -> Self:
        self.labels_ = np.asarray(y)
        self.codes_ = _window(_encode(X), SHIFT, SHIFT)
        return self

    def predict(self, X: Floats) -> NDArray[Any]:
        codes = _encode(X)
        agreement = np.full((len(X), len(self.codes_)), -np.inf, np.float32)
        for top, left in product(range(2 * SHIFT + 1), repeat=2):
            np.maximum(agreement, _window(codes, top, left) @ self.codes_.T, out=agreement)
        return np.asarray(self.labels_[agreement.argmax(axis=1)])


def _encode(rois: Floats) -> Floats:
    angles = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
    filters = [cv2.getGaborKernel((35, 35), sigma=4.5, theta=a, lambd=15, gamma=0.5, psi=0) for a in angles]
    filters = [taps - taps.mean() for taps in filters]
    points = slice(STRIDE // 2, None, STRIDE)
    winners = [
        np.argmin([cv2.filter2D(roi, -1, taps)[points, points] for taps in filters], axis=0) for roi in rois
    ]
    return SIGNS.take(winners, axis=0)


def _window(codes: Floats, top: int, left: int) -> Floats:
    side = CODED_SIDE // STRIDE - 2 * SHIFT
    return codes[:, top : top + side, left : left + side].reshape(len(codes), -1)
