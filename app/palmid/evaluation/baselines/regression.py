"""Classifiers that choose the class whose samples best reconstruct a probe."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import orth
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LassoLars

from palmid.arrays import Floats


class LRC(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Linear regression classification: least squares on each class's samples in turn."""

    def fit(self, X: Floats, y: ArrayLike) -> Self:
        self.classes_, classes = np.unique(y, return_inverse=True)
        self.spans_ = [orth(X[classes == index].T.astype(float)) for index in range(len(self.classes_))]
        return self

    def predict(self, X: Floats) -> NDArray[Any]:
        probes = X.astype(float)
        explained = [np.linalg.norm(probes @ span, axis=1) for span in self.spans_]
        return np.asarray(self.classes_[np.argmax(explained, axis=0)])


class SRC(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Sparse representation classification: one lasso on all samples, which must have length 1."""

    def __init__(self, penalty: float = 0.05) -> None:
        self.penalty = penalty

    def fit(self, X: Floats, y: ArrayLike) -> Self:
        self.classes_, classes = np.unique(y, return_inverse=True)
        self.members_ = [np.flatnonzero(classes == index) for index in range(len(self.classes_))]
        self.samples_ = X.astype(float)
        return self

    def predict(self, X: Floats) -> NDArray[Any]:
        lasso = LassoLars(self.penalty / X.shape[1], fit_intercept=False, precompute=False, fit_path=False)
        codes = lasso.fit(self.samples_.T, X.T.astype(float)).coef_.reshape(len(X), -1)
        residuals = [np.linalg.norm(X - codes[:, own] @ self.samples_[own], axis=1) for own in self.members_]
        return np.asarray(self.classes_[np.argmin(residuals, axis=0)])
