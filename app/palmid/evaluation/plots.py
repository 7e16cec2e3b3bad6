"""The report's plots. No text of the user's goes into them."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from palmid.evaluation.metrics import Rate, error_curve
from palmid.evaluation.results import CrossValidation, Evaluation, Scored, Sweep


def plots(evaluation: Evaluation) -> dict[str, bytes]:
    """Return SVG files by caption."""
    drawn = {}
    for task, scored, rates in (
        ("Identification", evaluation.open_set, ("FPIR", "FNIR")),
        ("Verification", evaluation.verification, ("FMR", "FNMR")),
    ):
        if scored.genuine and scored.impostor:
            drawn[f"{task}: detection error trade-off"] = _det(scored, *rates)
            drawn[f"{task}: scores"] = _histogram(scored)
    drawn["Cumulative match characteristic, with 95% intervals"] = _cmc(evaluation.closed_set.cmc)
    if evaluation.cross_validation:
        drawn["Cross-validation of N and m"] = _sweep(_as_sweep(evaluation.cross_validation))
    drawn |= {sweep.title: _sweep(sweep) for sweep in evaluation.sweeps}
    return {caption: _svg(axes) for caption, axes in drawn.items()}


def _cmc(rates: list[Rate]) -> Axes:
    axes, ranks = _axes("Rank", "Probes listed by this rank (%)"), range(1, len(rates) + 1)
    low, high = np.array([rate.interval for rate in rates]).T
    axes.fill_between(ranks, low, high, alpha=0.15)
    axes.plot(ranks, np.array([rate.percent for rate in rates]), marker="o")
    axes.set_xticks([1, *ranks[4::5]])
    return axes


def _det(scored: Scored, false_positives: str, false_negatives: str) -> Axes:
    """Each axis is logarithmic, but linear below about one error, so that zero has a place."""
    axes = _axes(f"{false_positives} (%)", f"{false_negatives} (%)")
    _, positives, negatives = error_curve(np.array(scored.genuine), np.array(scored.impostor))
    axes.plot(positives, negatives, clip_on=False, zorder=3, linewidth=2)
    for scores, set_scale in ((scored.impostor, axes.set_xscale), (scored.genuine, axes.set_yscale)):
        set_scale("symlog", linthresh=10 ** np.floor(np.log10(100 / len(scores))), linscale=0.5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.set(xlim=(0, 100), ylim=(0, 100))
    return axes


def _histogram(scored: Scored) -> Axes:
    axes = _axes("Score", "Count")
    genuine, impostor = (np.extract(np.isfinite(s), s) for s in (scored.genuine, scored.impostor))
    edges = np.histogram_bin_edges(np.concatenate([genuine, impostor]), 60)
    for label, scores in (("Own palm", genuine), ("Another palm", impostor)):
        axes.stairs(np.histogram(scores, edges)[0], edges, fill=True, alpha=0.6, label=label)
    axes.set_yscale("symlog", linthresh=1, linscale=0.3)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.legend()
    return axes


def _sweep(sweep: Sweep) -> Axes:
    axes = _axes(sweep.parameter, "Rank-1 (%)")
    for name, curve in sweep.curves.items():
        axes.plot(list(curve), np.array([rate.percent for rate in curve.values()]), marker="o", label=name)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(sweep.curves) > 1:
        axes.legend()
    return axes


def _as_sweep(validation: CrossValidation) -> Sweep:
    curves: dict[str, dict[int, Rate]] = {}
    for choice in validation.grid:
        curves.setdefault(f"N = {choice.eigenvectors}", {})[choice.discriminants] = choice.rank1
    return Sweep(title="", parameter="m", curves=curves)


def _axes(x: str, y: str) -> Axes:
    axes = Figure(figsize=(5, 3.4), layout="constrained").add_subplot(xlabel=x, ylabel=y, axisbelow=True)
    axes.ticklabel_format(useOffset=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")
    return axes


def _svg(axes: Axes) -> bytes:
    figure, file = axes.get_figure(root=True), io.BytesIO()
    assert figure is not None
    figure.savefig(file, format="svg")
    return file.getvalue()
