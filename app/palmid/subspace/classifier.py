"""What the two methods share as scikit-learn estimators."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from math import isqrt
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from palmid.arrays import Floats, Ints
from palmid.subspace.ensemble import Ensemble
from palmid.subspace.exact_vote import ExactVote

Scores = NDArray[np.float64]


class SubspaceClassifier(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    ClassifierMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
    ABC,
):
    """A nearest neighbour in each learned subspace, then a majority vote.

    X is images, (n, h, w), or flattened ones, (n, h * w), as most steps of a pipeline give them. Those are
    folded to `image_shape`. Without it they are square if their length allows, and otherwise a single row.
    """

    image_shape: tuple[int, int] | None
    image_size: int | None

    @abstractmethod
    def _learn(self, matrices: Floats, classes: Ints) -> Ensemble: ...

    @abstractmethod
    def _scores(self, matrices: Floats) -> Scores:
        """Return (n, classes), highest for the class that is predicted."""

    def learn(self, X: ArrayLike, y: ArrayLike) -> Ensemble:
        """Return the weights alone, with no samples. They take X's size, whatever `image_size` is."""
        samples, labels = check_X_y(X, y, dtype=np.float32, allow_nd=True)
        matrices, classes = self._fold(samples), np.unique(labels, return_inverse=True)[1]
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
        """Learn the subspaces, and keep the samples to vote among."""
        samples, labels = validate_data(self, X, y, dtype=np.float32, allow_nd=True)
        check_classification_targets(np.repeat(labels, 2))  # Doubled, or one shot a palm draws a warning.
        self.ensemble_ = self.learn(samples, labels)
        self.classes_, self.sample_classes_ = np.unique(labels, return_inverse=True)
        self._keep(self._fold(samples))
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Return the features of every subspace side by side, (n, L * N * m)."""
        return self._features(self._matrices(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the winner of each vote."""
        winners = self._scores(self._matrices(X)).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def predict_proba(self, X: ArrayLike) -> Scores:
        """Return each class's share of the votes. A stranger's votes go to somebody too."""
        ballots = self._ballots(self._matrices(X))
        votes = np.array([np.bincount(classes, minlength=len(self.classes_)) for classes, _ in ballots])
        return votes / self.ensemble_.subspaces

    def decision_function(self, X: ArrayLike) -> Scores:
        """Return each class's score, or with two classes the lead of the second, as scikit-learn does."""
        scores = self._scores(self._matrices(X))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return int(self.ensemble_.columns.size * self.ensemble_.discriminants.shape[2])

    def _keep(self, matrices: Floats) -> None:
        self.vote_ = ExactVote(self.ensemble_).changed(range(len(matrices)), matrices)

    def _ballots(self, matrices: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Yield, for each matrix, the class and the distance of its nearest sample in each subspace."""
        for nearest, distances in map(self.vote_.nearest, matrices):
            yield self.sample_classes_[nearest], distances

    def _features(self, matrices: Floats) -> Floats:
        return self.ensemble_.features(self.ensemble_.reduce(matrices)).reshape(len(matrices), -1)

    def _matrices(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        matrices = self._fold(validate_data(self, X, dtype=np.float32, allow_nd=True, reset=False))
        if matrices.shape[1:] != self.ensemble_.mean.shape:
            raise ValueError(f"expected images of {self.ensemble_.mean.shape}, not {matrices.shape[1:]}")
        return matrices

    def _fold(self, samples: Floats) -> Floats:
        if samples.ndim > 3:
            raise ValueError(f"expected grey images, (n, height, width), not {samples.shape}")
        if samples.ndim == 3:
            return samples
        length = samples.shape[1]
        side = isqrt(length)
        height, width = self.image_shape or ((side, side) if side**2 == length else (1, length))
        if height * width != length:
            raise ValueError(f"image_shape is {self.image_shape}, but each sample has {length} values")
        return samples.reshape(-1, height, width)


def _resizing(side: int, size: int) -> Floats:
    """Return the (side, size) matrix that averages `side` pixels down to `size`."""
    if not 1 <= size <= side:
        raise ValueError(f"image_size must be from 1 to {side}, not {size}")
    return np.asarray(cv2.resize(np.eye(side), (size, side), interpolation=cv2.INTER_AREA), np.float32)
