"""Put hands that were photographed on white into other scenes, as a folder for `palmid evaluate`.

    python -m benchmarks.scenes room|webcam|laptop|backlit HANDS BACKGROUNDS OUTPUT

HANDS holds a folder of pictures per palm, fingers down, as in 11k Hands. Each picture in BACKGROUNDS is
the view of one fixed camera, and gets a folder of its own in OUTPUT.
"""

import argparse
import zlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from palmid.arrays import Floats


@dataclass(frozen=True)
class Camera:
    size: tuple[int, int]
    lengths: tuple[float, float]  # Of the hand, as shares of the frame's height.
    tilt: float = 0  # The most degrees out of the picture's plane.
    distance: float = 3  # From the lens, in lengths of the hand.
    gains: tuple[float, float] = (0.75, 1.0)  # Of the light on the hand.
    glare: float = 0  # The share of the scene's light that the lens scatters over the hand.
    blur: float = 0.4
    noise: float = 2
    quality: int = 90


CAMERAS = {
    "room": Camera((1024, 768), (0.5, 0.8)),
    "webcam": Camera((640, 480), (0.6, 0.9), tilt=30, blur=0.7, noise=4, quality=70),
    "laptop": Camera((640, 480), (0.75, 1.05), tilt=50, distance=1.5, blur=0.7, noise=4, quality=70),
    "backlit": Camera((1024, 768), (0.5, 0.8), gains=(0.15, 0.3), glare=0.1),
}


def cut_out(path: Path) -> Floats:
    """Return blue, green and red, each times the hand's cover, and that cover."""
    pixels = cv2.imread(str(path)).astype(np.float32)
    _, green, red = cv2.split(cv2.blur(pixels, (3, 3)))
    unlike_table = ((red - green > 9) | (red < 120)).view(np.uint8)  # Its shadows are not red.
    outlines, _ = cv2.findContours(unlike_table, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cover = np.zeros(red.shape, np.float32)
    cv2.fillPoly(cover, [max(outlines, key=cv2.contourArea)], 1)
    cover = cv2.blur(cv2.erode(cover, np.ones((3, 3))), (3, 3))
    return np.dstack([pixels * cover[..., None], cover])


def pose(hand: Floats, camera: Camera, random: Generator) -> Floats:
    """Hold the hand, as a flat sheet, with its fingers up."""
    left, top, width, height = cv2.boundingRect((hand[..., 3] > 0.5).view(np.uint8))
    axis, tilt = random.uniform(0, 2 * np.pi), np.radians(random.uniform(0, camera.tilt))
    roll = np.radians(180 + random.uniform(-20, 20))
    tilted = cv2.Rodrigues(tilt * np.array([np.cos(axis), np.sin(axis), 0]))[0]
    turned = tilted @ cv2.Rodrigues(np.array([0, 0, roll]))[0]
    centred = np.array([[1, 0, -left - width / 2], [0, 1, -top - height / 2], [0, 0, height]]) / height
    focus = camera.distance * random.uniform(*camera.lengths) * camera.size[1]
    x, y = camera.size * (0.5 + random.uniform(-1, 1, 2) * (0.2, 0.07))
    lens = np.array([[focus, 0, x], [0, focus, y], [0, 0, 1]])
    return cv2.warpPerspective(
        hand, lens @ np.column_stack([turned[:, :2], (0, 0, camera.distance)]) @ centred, camera.size
    )


def photograph(hand: Floats, background: Floats, camera: Camera, random: Generator) -> bytes:
    posed = pose(hand, camera, random)
    scene = posed[..., :3] * random.uniform(*camera.gains) + (1 - posed[..., 3:]) * background
    scene = cv2.GaussianBlur(scene + camera.glare * (255 - scene), (0, 0), camera.blur)
    scene += camera.noise * random.standard_normal(scene.shape, np.float32)
    pixels = scene.round().clip(0, 255).astype(np.uint8)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, camera.quality])[1].tobytes()


def write_scenes(camera: Camera, hands: Path, background: Path, output: Path) -> None:
    view = cv2.resize(cv2.imread(str(background)), camera.size, interpolation=cv2.INTER_AREA)
    for path in sorted(hands.glob("*/*")):
        name = path.relative_to(hands).with_suffix(".jpg")
        random = np.random.default_rng(zlib.crc32(f"{background.stem}/{name.as_posix()}".encode()))
        (output / name).parent.mkdir(parents=True, exist_ok=True)
        (output / name).write_bytes(photograph(cut_out(path), view.astype(np.float32), camera, random))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("camera", choices=CAMERAS)
    for folder in ("hands", "backgrounds", "output"):
        parser.add_argument(folder, type=Path)
    given = parser.parse_args()
    for picture in sorted(given.backgrounds.iterdir()):
        write_scenes(CAMERAS[given.camera], given.hands, picture, given.output / picture.stem)
