"""Readers that put the same marks on everybody's palm, for generated palms on smooth skin."""

from dataclasses import dataclass

import cv2
import numpy as np

SHAPE = (128, 128)
SMOOTHNESS = 0.5  # Under infrared, skin has about this much of a generated palm's contrast.


def _grain(random, across, down=None):
    noise = cv2.GaussianBlur(random.normal(size=SHAPE), (0, 0), sigmaX=across, sigmaY=down or across)
    return noise / noise.std()


def _strokes(random, count, width):
    canvas = np.zeros(SHAPE, np.uint8)
    for start, end in random.integers(128, size=(count, 2, 2)).tolist():
        cv2.line(canvas, start, end, 255, width, cv2.LINE_AA)
    return canvas / 255


def _print(_):
    canvas = np.zeros(SHAPE, np.uint8)
    for row, text in enumerate(("DOOR 4", "09:41 REC", "hold still")):
        cv2.putText(canvas, text, (6, 28 + 42 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 1, cv2.LINE_AA)
    return canvas / 255


# Each gives the log of a gain for every pixel.
MARKS = {
    "stripes": lambda random: 0.03 * np.sin(np.arange(128)[:, None] / 1.7 + np.arange(128) / 9),
    "film": lambda random: 0.012 * _grain(random, 1.1),
    "sensor": lambda random: 0.025 * random.normal(size=SHAPE) + 0.01 * random.normal(size=128),
    "scratches": lambda random: -0.25 * _strokes(random, 10, 1),
    "dust": lambda random: -0.25 * cv2.GaussianBlur((_grain(random, 1) > 2).astype(float), (0, 0), 0.7),
    "shadow": lambda random: -0.3 * cv2.GaussianBlur(_strokes(random, 3, 14), (0, 0), 1.2),
    "overlay": lambda random: 0.3 * _print(random),
    "streaks": lambda random: 0.025 * _grain(random, 9, 1.5),
    "blotches": lambda random: 0.012 * _grain(random, 2.5),
}
# These come near to outweighing the skin in every respect.
HEAVY_MARKS = {
    "smear": lambda random: 0.025 * _grain(random, 2.5),
    "smudges": lambda random: -0.08 * cv2.GaussianBlur(_strokes(random, 12, 2), (0, 0), 1.5),
    "scuffs": lambda random: -0.06 * _strokes(random, 25, 1),
}


@dataclass(frozen=True)
class Reader:
    mark: str | None = None
    strength: float = 1

    def __call__(self, roi):
        light = SMOOTHNESS * np.log(roi / roi.mean())
        if self.mark:
            light += self.strength * (MARKS | HEAVY_MARKS)[self.mark](np.random.default_rng(5))
        return (160 * np.exp(light)).round().clip(0, 255).astype(np.uint8)
