"""Count what becomes of the pictures in a folder, or of square crops of them, under each kind.

python -m benchmarks.refusals FOLDER [--crops 20] [--grey] [--kind auto]
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import cv2
import numpy as np

from palmid.capture import CaptureError, Kind, accept

SIDE = 128


def files(folder: Path, crops: int, grey: bool) -> Iterator[bytes]:
    """Each picture, or `crops` squares of it, from an ROI's size to the whole, reduced to an ROI's."""
    random = np.random.default_rng(0)
    for path in sorted(folder.rglob("*.*")):
        picture = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR)
        shorter, parts = min(picture.shape[:2]), [] if crops else [picture]
        for _ in range(crops if shorter > SIDE else 0):  # A smaller one would give one crop again and again.
            side = int(shorter * (SIDE / shorter) ** random.random())
            top, left = (random.integers(length - side + 1) for length in picture.shape[:2])
            square = picture[top : top + side, left : left + side]
            parts.append(cv2.resize(square, (SIDE, SIDE), interpolation=cv2.INTER_AREA))
        yield from (cv2.imencode(".bmp", part)[1].tobytes() for part in parts)


def outcome(file: bytes, kind: Kind) -> str:
    try:
        accept(file, kind)
    except CaptureError as error:
        return error.reasons[0] if error.reasons else error.code
    return "accepted"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--crops", type=int, default=0, help="of each picture")
    parser.add_argument("--grey", action="store_true")
    parser.add_argument("--kind", choices=get_args(Kind), help="only this one")
    given = parser.parse_args()
    for kind in [given.kind] if given.kind else get_args(Kind):
        counts = Counter(outcome(file, kind) for file in files(given.folder, given.crops, given.grey))
        print(f"{kind}: {counts['accepted'] / counts.total():.1%} of {counts.total()} accepted", dict(counts))
