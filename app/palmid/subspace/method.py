"""What the two methods share, with no need for scikit-learn."""

from abc import ABC, abstractmethod

import cv2
import numpy as np
from numpy.typing import ArrayLike

from palmid.arrays import Floats, Ints
from palmid.subspace.ensemble import Ensemble


class SubspaceMethod(ABC):
    image_shape: tuple[int, int] | None
    image_size: int | None

    @abstractmethod
    def _learn(self, matrices: Floats, classes: Ints) -> Ensemble: ...

    def weights(self, matrices: Floats, labels: ArrayLike) -> Ensemble:
        """Learn from (n, h, w). The weights take that size, whatever `image_size` is."""
        classes = np.unique(labels, return_inverse=True)[1]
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


def _resizing(side: int, size: int) -> Floats:
    """Return the (side, size) matrix that averages `side` pixels down to `size`."""
    if not 1 <= size <= side:
        raise ValueError(f"image_size must be from 1 to {side}, not {size}")
    return np.asarray(cv2.resize(np.eye(side), (size, side), interpolation=cv2.INTER_AREA), np.float32)
