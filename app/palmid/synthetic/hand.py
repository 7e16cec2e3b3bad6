"""Generated photographs of an open hand, drawn by rule round a generated palm."""

import cv2
import numpy as np
from numpy.random import Generator

from palmid.arrays import Floats, Grey
from palmid.synthetic.palm import SIZE, generate_palm

WIDTH, HEIGHT = 640, 480
BACKGROUND = 25

# A right hand in pixels, fingers up, from half-way between its outer valleys. The palm's patch lies
# where the service looks for it.
PATCH_TOP = 10
PALM = ((-92, 0), (-51, 0), (0, -12), (51, 0), (88, 6), (96, 100), (86, 195), (60, 232), (64, 420))
THUMB_SIDE = ((-70, 420), (-66, 236), (-100, 192), (-96, 70))
DIGITS = (  # Root x, root y, degrees from upright, length and thickness, from the thumb on.
    (-72, 176, -46, 135, 50),
    (-75, 10, -14, 140, 39),
    (-26, 0, -4, 155, 39),
    (26, 0, 5, 142, 39),
    (73, 12, 18, 112, 34),
)


def generate_hand(identity: int, shot: int = 0) -> Grey:
    """Return a 640 x 480 hand that carries the lines of `generate_palm(identity, shot)`."""
    random = np.random.default_rng([identity, shot, 2])
    origin = WIDTH // 2, HEIGHT // 2 - 35
    outline = _outline(origin, random)
    if identity % 2:
        outline = np.ascontiguousarray(outline[:, ::-1])
    upright = BACKGROUND + outline * (_skin(generate_palm(identity, shot), origin) - BACKGROUND)
    turn = cv2.getRotationMatrix2D(origin, random.uniform(-15, 15), random.uniform(0.95, 1.1))
    pose = turn + np.column_stack([np.zeros((2, 2)), random.uniform(-12, 12, 2)])
    posed = cv2.warpAffine(
        upright, pose, (WIDTH, HEIGHT), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return np.asarray(np.clip(posed + random.standard_normal(posed.shape, np.float32), 0, 255), np.uint8)


def _outline(origin: tuple[int, int], random: Generator) -> Floats:
    """1 on the hand and 0 beside it. The fingers are spread a little differently each time."""
    canvas = np.zeros((HEIGHT, WIDTH), np.uint8)
    cv2.fillPoly(canvas, [np.array(PALM + THUMB_SIDE, np.int32)], 255, offset=origin)
    for x, y, degrees, length, thickness in DIGITS:
        angle = np.radians(degrees + random.uniform(-2, 2))
        root = origin[0] + x, origin[1] + y
        tip = round(root[0] + length * np.sin(angle)), round(root[1] - length * np.cos(angle))
        cv2.line(canvas, root, tip, 255, thickness)
    rounded = cv2.GaussianBlur(canvas, (0, 0), 3).astype(np.float32)
    return np.clip((rounded - 128) / 64 + 0.5, 0, 1).astype(np.float32)


def _skin(palm: Grey, origin: tuple[int, int]) -> Floats:
    """The palm's patch, mirrored outwards and fading into plain skin."""
    left, top = origin[0] - SIZE // 2, origin[1] + PATCH_TOP
    margins = (top, HEIGHT - top - SIZE), (left, WIDTH - left - SIZE)
    patch = np.zeros((HEIGHT, WIDTH), np.float32)
    patch[top - 16 : top + SIZE + 16, left - 16 : left + SIZE + 16] = 1
    weight, plain = cv2.blur(patch, (31, 31)), float(palm.mean())
    return np.asarray(plain + weight * (np.pad(palm, margins, "reflect") - plain), np.float32)
