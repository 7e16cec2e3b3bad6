"""MediaPipe's two hand networks: one proposes palms, the other puts 21 joints on each.

Points are complex numbers, x + iy, in pixels.
"""

import os
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from palmid.arrays import Floats, Grey
from palmid.capture.locating.sighting import resample
from palmid.capture.picture import Picture

Points = NDArray[np.complex128]

MODELS = Path(__file__).with_name("models")  # Filled by the build hook.
WRIST, INDEX, MIDDLE, RING, LITTLE = 0, 5, 9, 13, 17  # A finger's knuckle; its three other joints follow.
LEAST_CONFIDENCE = 0.15  # Low, since the second network checks each proposal.

SKIN_TINT = np.array([0.75, 1.1, 1.3])  # Gammas of red, green and blue. Untinted, most grey hands are missed.
USUAL_BRIGHTNESS, MOST_GAIN = 150, 4


def squashed(points: Points, squash: complex) -> Points:
    """Stretch along one axis and shorten along the other, keeping areas. `-squash` undoes it."""
    return np.asarray((points + squash * points.conj()) / (1 - abs(squash) ** 2) ** 0.5)


@dataclass(frozen=True)
class Window:
    """A square of the picture. `up` runs from its centre to the middle of its top edge."""

    centre: complex
    up: complex
    squash: complex = 0  # Then all is foreshortened about the centre, as by `squashed`.

    def place(self, points: Points) -> Points:
        """Take points from the window, whose top left is 0 and bottom right 1 + 1j, to the picture."""
        return self.centre + squashed(2j * self.up * (points - (0.5 + 0.5j)), self.squash)


@dataclass(frozen=True)
class Skeleton:
    joints: Points
    presence: float  # The probability that the window holds a hand,
    palm_side: float  # and that the hand shows its palm.

    @property
    def thumb_on_left(self) -> bool:
        return _thumb_on_left(self.joints)

    def window(self, squash: complex = 0) -> Window:
        """The view that the landmark network was trained on, framed by the joints that move least."""
        middle = self.joints[MIDDLE]
        joints = squashed(self.joints - middle, -squash)
        up = joints[[INDEX, MIDDLE, MIDDLE, RING]].mean() - joints[WRIST]
        up /= abs(up)
        upright = joints[[0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]] / up
        low, high = (complex(end(upright.real), end(upright.imag)) for end in (np.min, np.max))
        size = high - low
        centre = middle + squashed(((low + high) / 2 + 0.1 * size.real) * up, squash)
        return Window(complex(centre), max(size.real, size.imag) * up, squash)


class _Network:
    def __init__(self, name: str, side: int) -> None:
        self.path, self.side = MODELS / name, side
        self._idle: list[Interpreter] = []  # Each holds its own tensors, so it serves one call at a time.

    def __call__(self, view: Grey, gain: float) -> list[Floats]:
        tones = np.minimum(np.linspace(0, gain, 256), 1)
        if view.ndim == 2:
            view, tones = np.dstack([view] * 3), tones[None, :, None] ** SKIN_TINT
        try:
            network = self._idle.pop()
        except IndexError:
            with _LOADING:
                _skip_greeting()
            network = _load(self.path)
        levels = cv2.LUT(view, tones.astype(np.float32))
        network.set_tensor(network.get_input_details()[0]["index"], levels[None])
        network.invoke()
        outputs = [network.get_tensor(output["index"])[0] for output in network.get_output_details()]
        self._idle.append(network)
        return outputs


def _load(path: Path) -> Interpreter:
    network = Interpreter(model_content=path.read_bytes(), num_threads=1)
    network.allocate_tensors()
    return network


@cache
def _skip_greeting() -> None:
    """LiteRT greets once on standard error, among the JSON logs, with no switch for it. The rest passes.

    So does the greeting where no temporary file can be made, as under a read-only root.
    """
    with suppress(OSError), tempfile.TemporaryFile() as said, os.fdopen(os.dup(2), "wb") as errors:
        os.dup2(said.fileno(), 2)
        try:
            _load(_DETECTOR.path)
        finally:
            os.dup2(errors.fileno(), 2)
            said.seek(0)
            errors.writelines(line for line in said if not line.startswith(b"INFO: Created TensorFlow"))


_LOADING = threading.Lock()
_DETECTOR = _Network("palm_detection_full.tflite", 192)
_LANDMARKER = _Network("hand_landmark_full.tflite", 224)


def _anchors(cells: int, each: int) -> Points:
    steps = (np.arange(cells) + 0.5) / cells
    return np.repeat((steps + 1j * steps[:, None]).ravel(), each)


_ANCHORS = np.concatenate([_anchors(24, 2), _anchors(12, 6)])


def propose(picture: Picture, window: Window, gain: float) -> list[Window]:
    """Return a window round each hand that the detector sees in `window`, the largest first."""
    boxes, logits = _DETECTOR(_view(picture, window, _DETECTOR.side), gain)
    (likely,) = np.nonzero(logits[:, 0] > np.log(LEAST_CONFIDENCE / (1 - LEAST_CONFIDENCE)))
    weights = 1 / (1 + np.exp(-logits[likely, 0]))
    offsets = (boxes[likely, 0::2] + 1j * boxes[likely, 1::2]) / _DETECTOR.side
    centres, sides = window.place(offsets[:, 0] + _ANCHORS[likely]), 2 * abs(window.up) * offsets[:, 1].real
    ups = 1j * window.up * (offsets[:, 4] - offsets[:, 2])  # From the wrist to the middle knuckle.
    found = []
    while weights.any():  # Many anchors report each palm: average them.
        best = weights.argmax()
        same = weights * (abs(centres - centres[best]) <= 0.5 * abs(sides[best]))
        centre, side, up = (np.average(values, weights=same) for values in (centres, sides, ups))
        up *= side / abs(up)
        found.append(Window(centre + 0.5 * up, 1.3 * up))
        weights[same > 0] = 0
    return sorted(found, key=lambda each: -abs(each.up))


def trace(picture: Picture, window: Window, mirrored: bool = False) -> Skeleton:
    """Put joints on the hand that fills `window`, brightened if it is dim."""
    side = _LANDMARKER.side
    view = _view(picture, window, side)[:, :: -1 if mirrored else 1]
    palm = view[side // 2 : side * 3 // 4, side * 3 // 8 : side * 5 // 8]
    gain = np.clip(USUAL_BRIGHTNESS / (palm.mean() + 1), 1, MOST_GAIN)
    joints, presence, right, _ = _LANDMARKER(view, gain)
    x, y, _ = joints.reshape(21, 3).T / side
    # A right palm has its thumb on the right, and so has the back of a left hand. A mirror swaps the thumb's
    # side and the hand's, and so changes nothing.
    palm_side = 1 - right[0] if _thumb_on_left(x + 1j * y) else right[0]
    return Skeleton(window.place((1 - x if mirrored else x) + 1j * y), float(presence[0]), float(palm_side))


def _thumb_on_left(joints: Points) -> bool:
    index, little = joints[[INDEX, LITTLE]] - joints[WRIST]
    return bool((index.conjugate() * little).imag > 0)


def _view(picture: Picture, window: Window, side: int) -> Grey:
    """Resample a window, black outside the frame. Halving first keeps noise and fine detail from aliasing."""
    first, right, below = window.place((np.array([0, 1, 1j]) + 0.5 + 0.5j) / side)
    across, down = right - first, below - first
    while min(abs(across), abs(down)) > 2:
        picture, first, across, down = picture.halved, first / 2, across / 2, down / 2
    return resample(picture.pixels, first, across, down, side)
