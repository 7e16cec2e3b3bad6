"""What the two methods share as scikit-learn estimators."""

from abc import ABC, abstractmethod
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted

from palmid.arrays import Floats, Ints
from palmid.subspace.ensemble import Ensemble
from palmid.subspace.exact_vote import ExactVote
from palmid.subspace.tally import tally


class SubspaceClassifier(ClassifierMixin, TransformerMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A nearest neighbour in each learned subspace, then a majority vote. X is (n, h, w)."""

    image_size: int | None

    @abstractmethod
    def _learn(self, matrices: Floats, classes: Ints) -> Ensemble: ...

    def learn(self, X: ArrayLike, y: ArrayLike) -> Ensemble:
        """Return the weights alone, with no samples. They take X's size, whatever `image_size` is."""
        matrices, classes = _as_matrices(X), np.unique(y, return_inverse=True)[1]
        check_consistent_length(matrices, classes)
        if self.image_size is None:
            return self._learn(matrices, classes)
        # Resizing is linear, so it folds into the two bases.
        rows, columns = (_resizing(side, self.image_size) for side in matrices.shape[1:])
        small = self._learn(rows.T @ matrices @ columns, classes)
        return Ensemble(
            np.linalg.pinv(rows.T) @ small.mean @ np.linalg.pinv(columns),
            rows @ small.row_basis,
            columns @ small.column_basis,
            small.columns,
            small.discriminants,
        )

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.ensemble_ = self.learn(X, y)
        self.classes_, self.sample_classes_ = np.unique(y, return_inverse=True)
        self.poll_ = ExactVote(self.ensemble_).changed(range(len(self.sample_classes_)), _as_matrices(X))
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Return the features in each subspace, (n, L, N * m)."""
        check_is_fitted(self)
        features = self.ensemble_.features(self.ensemble_.reduce(_as_matrices(X)))
        return features.reshape(*features.shape[:2], -1)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the winner of each vote, with ties settled as `tally` says."""
        check_is_fitted(self)
        ballots = map(self.poll_.nearest, _as_matrices(X))
        winners = [tally(self.sample_classes_[nearest], distances)[0][0] for nearest, distances in ballots]
        return self.classes_[winners]


def _as_matrices(X: ArrayLike) -> Floats:
    matrices: Floats = check_array(X, dtype=np.float32, allow_nd=True)
    if matrices.ndim != 3:
        raise ValueError(f"expected samples of shape (n, height, width), not {matrices.shape}")
    return matrices


def _resizing(side: int, size: int) -> Floats:
    """Return the (side, size) matrix that averages `side` pixels down to `size`."""
    if not 1 <= size <= side:
        raise ValueError(f"image_size must be from 1 to {side}, not {size}")
    return np.asarray(cv2.resize(np.eye(side), (size, side), interpolation=cv2.INTER_AREA), np.float32)
