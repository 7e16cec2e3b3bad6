"""The evaluation as one HTML file that needs nothing else."""

import base64
from collections.abc import Sequence
from importlib.resources import files

import numpy as np
from jinja2 import Environment, StrictUndefined

from palmid.arrays import Grey
from palmid.capture import encode_roi
from palmid.capture.picture import resize_roi
from palmid.evaluation.plots import plots
from palmid.evaluation.protocol import Accepted, palms_of, rois_of
from palmid.evaluation.results import Evaluation
from palmid.evaluation.tables import summary, tables
from palmid.matching.filters import ROI_SIDE
from palmid.subspace.s2dldp import SparseProjections

EIGEN_PALM_SIDE = 64
EIGEN_PALM_NONZEROS = (1, 5, 9, 13, 17)  # As in figure 2 of the S2DLDP paper.
EIGEN_PALM_SAMPLES = 1000


def render(evaluation: Evaluation, captures: Sequence[Accepted]) -> str:
    """Return the page. It shows palms, so it is as sensitive as the folder."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"png": _png, "svg": lambda svg: _data_uri("image/svg+xml", svg)}
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    return template.render(
        evaluation=evaluation,
        summary=summary(evaluation),
        tables=tables(evaluation),
        plots=plots(evaluation),
        rois={capture.shot.name: capture.roi for capture in captures},
        first_shots={capture.shot.palm: capture.roi for capture in reversed(captures)},
        eigen_palms=eigen_palms(captures[:EIGEN_PALM_SAMPLES]),
    )


def eigen_palms(captures: Sequence[Accepted]) -> dict[int, Grey]:
    """Return, by K, what S2DLDP's projections P read of the first palm X: X P P', with zero as mid-grey."""
    images, pictures = rois_of(captures, EIGEN_PALM_SIDE), {}
    for nonzeros in EIGEN_PALM_NONZEROS:
        basis = SparseProjections(nonzeros).weights(images, palms_of(captures)).column_basis
        seen = (images[0] - images[0].mean()) @ basis @ basis.T
        pictures[nonzeros] = np.rint(127.5 + 127.5 * seen / (np.abs(seen).max() or 1)).astype(np.uint8)
    return pictures


def _png(roi: Grey) -> str:
    return _data_uri("image/png", encode_roi(resize_roi(roi, ROI_SIDE)))


def _data_uri(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
