"""Making and altering the files that the capture tests send."""

import io

import cv2
import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image
from sklearn.datasets import load_sample_images

from palmid.capture import CaptureError, accept


def save(image, format="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, format, **options)
    return file.getvalue()


def photographs():
    """A landscape, a flower and a portrait, which our dependencies ship."""
    with Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)) as portrait:
        return [*load_sample_images().images, np.asarray(portrait)]


def as_bytes(values):
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def refusal(data, kind="auto"):
    with pytest.raises(CaptureError) as caught:
        accept(data, kind)
    return caught.value


def turn(pixels, degrees, fill=0):
    """Rotate without cutting anything off."""
    shade = fill if pixels.ndim == 2 else (fill,) * 3
    image = Image.fromarray(pixels).rotate(degrees, Image.Resampling.BILINEAR, expand=True, fillcolor=shade)
    return np.asarray(image)


def resize(pixels, factor):
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=method)
