"""The two methods as scikit-learn estimators. Nothing else here needs that library."""

from abc import abstractmethod
from collections.abc import Iterator
from math import isqrt
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from palmid.arrays import Floats, Ints
from palmid.errors import needing_extra
from palmid.subspace.ensemble import Ensemble
from palmid.subspace.exact_vote import ExactVote
from palmid.subspace.method import SubspaceMethod
from palmid.subspace.rss import RandomSubspaces
from palmid.subspace.s2dldp import SparseProjections
from palmid.subspace.tally import tally

with needing_extra("sklearn", "palmid.RSS and palmid.S2DLDP need scikit-learn"):
    from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.metrics.pairwise import euclidean_distances
    from sklearn.utils import Tags
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

Scores = NDArray[np.float64]


class SubspaceClassifier(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    ClassifierMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
    SubspaceMethod,
):
    """A nearest neighbour in each learned subspace, then a majority vote.

    X is images, (n, h, w), or flattened ones, (n, h * w), as most steps of a pipeline give them. Those are
    folded to `image_shape`. Without it they are square if their length allows, and otherwise a single row.
    """

    @abstractmethod
    def _scores(self, matrices: Floats) -> Scores:
        """Return (n, classes), highest for the class that is predicted."""

    def learn(self, X: ArrayLike, y: ArrayLike) -> Ensemble:
        """Return the weights alone, with no samples. They take X's size, whatever `image_size` is."""
        samples, labels = check_X_y(X, y, dtype=np.float32, allow_nd=True)
        return self.weights(self._fold(samples), labels)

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


class RSS(RandomSubspaces, SubspaceClassifier):
    """2D-PCA, random subsets of its eigenvectors, 2D-LDA and a nearest neighbour in each, and a vote.

    The defaults are the paper's. `decision_function` is the share of the votes, as `predict_proba` is,
    except that the winner of a tie gets half a vote more.

    subspaces: L.
    eigenvectors: N, the 2D-PCA eigenvectors drawn for each subspace. None is 8, or all that there are.
    discriminants: m, the 2D-LDA directions kept in each. None is 10, or all that there are.
    pool: d, the leading eigenvectors that are drawn from. None takes them all.
    image_shape: the height and width of flattened images.
    image_size: reduce the matrices to this many pixels a side first.
    shared_rows: reduce the rows to this many by one 2D-LDA that all subspaces share, to make voting cheap.
    shrinkage: the identity's share in each within-class scatter.
    """

    def _scores(self, matrices: Floats) -> Scores:
        scores = np.zeros((len(matrices), len(self.classes_)))
        for row, ballots in zip(scores, self._ballots(matrices), strict=True):
            classes, votes = np.transpose(tally(*ballots))
            row[classes] = votes
            row[classes[0]] += 0.5 * (votes[0] in votes[1:])
        return scores / self.ensemble_.subspaces


class S2DLDP(SparseProjections, SubspaceClassifier):
    """Sparse projections that part near neighbours of different classes, then a nearest neighbour.

    One subspace casts one vote, so `predict_proba` is 0 or 1. `decision_function` ranks every class:
    it is minus the distance to the class's nearest sample.

    nonzeros: K, the most non-zero weights in a projection.
    neighbours: k, each sample's neighbours within its class and outside it.
    projections: d. None is 6, or all that there are.
    image_shape: the height and width of flattened images.
    image_size: reduce the matrices to this many pixels a side first.
    ridge: the elastic net's quadratic penalty, as a share of the mean variance.
    shrinkage: the identity's share in the within-class scatter.
    """

    def _keep(self, matrices: Floats) -> None:
        super()._keep(matrices)
        self.sample_features_ = self._features(matrices).astype(np.float64)

    def _scores(self, matrices: Floats) -> Scores:
        scores = np.full((len(self.classes_), len(matrices)), -np.inf)
        distances = euclidean_distances(self.sample_features_, self._features(matrices))
        np.maximum.at(scores, self.sample_classes_, -distances)
        return scores.T
