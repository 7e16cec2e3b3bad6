"""The video file that Chromium plays as its camera, with generated hands in it."""

from functools import cache

import numpy as np

from palmid.capture import encode_roi
from palmid.synthetic.hand import BACKGROUND, HEIGHT, WIDTH, generate_hand

RATE = 8  # Frames a second.
EMPTY = np.full((HEIGHT, WIDTH), BACKGROUND, np.uint8)

hand = cache(generate_hand)


def hand_png(identity, shot=0):
    return encode_roi(hand(identity, shot))


class Camera:
    """Chromium reads each frame from the file when it is due, and starts again at the end."""

    def __init__(self, path):
        self.path = path
        self.load([EMPTY])

    def load(self, frames):
        """Set the film, while no page has the camera on."""
        self.path.write_bytes(_film(frames))

    def show(self, frame):
        """Replace the only frame in place, so that a test decides when a hand comes and goes."""
        with self.path.open("r+b") as file:
            file.write(_film([frame]))


def _film(frames):
    header = f"YUV4MPEG2 W{WIDTH} H{HEIGHT} F{RATE}:1 Ip A1:1 C420jpeg\n".encode()
    no_colour = b"\x80" * (WIDTH * HEIGHT // 2)
    return header + b"".join(b"FRAME\n" + frame.tobytes() + no_colour for frame in frames)
