"""The report's plots. No text of the user's goes into them."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from palmid.evaluation.metrics import Rate, error_curve
from palmid.evaluation.results import CrossValidation, Evaluation, Scored, Sweep, genuine_scores, scores


def plots(evaluation: Evaluation) -> dict[str, bytes]:
    """Return SVG files by caption."""
    drawn = {}
    for task, scored, rates in (
        ("Identification", evaluation.open_set, ("FPIR", "FNIR")),
        ("Verification", evaluation.verification, ("FMR", "FNMR")),
    ):
        if scored.own and scored.others:
            drawn[f"{task}: detection error trade-off"] = _det(scored, *rates)
            drawn[f"{task}: scores"] = histogram(scored)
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
    _, positives, negatives = error_curve(genuine_scores(scored.own), scores(scored.others))
    axes.plot(positives, negatives, clip_on=False, zorder=3, linewidth=2)
    for attempts, set_scale in ((scored.others, axes.set_xscale), (scored.own, axes.set_yscale)):
        set_scale("symlog", linthresh=10 ** np.floor(np.log10(100 / len(attempts))), linscale=0.5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.set(xlim=(0, 100), ylim=(0, 100))
    return axes


def histogram(scored: Scored) -> Axes:
    """Every attempt is drawn. Errors lie on top, and those with no score have a bar of their own."""
    axes = _axes("Score", "Count")
    own, others = genuine_scores(scored.own), scores(scored.others)
    missed = ~np.array([attempt.accepted for attempt in scored.own]) | np.isinf(own)
    passed = np.array([attempt.accepted for attempt in scored.others])
    found = np.concatenate([own, others])
    edges = np.histogram_bin_edges(found[np.isfinite(found)], 60)
    width = edges[1] - edges[0]
    edges = np.concatenate([edges[0] - width * np.array([6, 4]), edges])  # A bar, then a gap.
    for label, values, colour, alpha in (
        ("Own palm, accepted", own[~missed], "tab:blue", 0.5),
        ("Another palm, turned away", others[~passed], "tab:gray", 0.5),
        ("Own palm, missed", own[missed], "tab:orange", 1),
        ("Another palm, accepted", others[passed], "tab:red", 0.8),
    ):
        counts = np.histogram(np.maximum(values, edges[0]), edges)[0]
        axes.stairs(counts, edges, fill=True, color=colour, alpha=alpha, label=f"{label}: {len(values):,}")
    ticks = [
        tick for tick in MaxNLocator(6).tick_values(edges[2], edges[-1]) if edges[4] <= tick <= edges[-1]
    ]
    axes.set_xticks([edges[0] + width, *ticks], ["none", *(f"{round(tick, 9):g}" for tick in ticks)])
    axes.set_yscale("symlog", linthresh=1, linscale=0.3)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize="small", frameon=False)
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
    chosen = validation.chosen
    for choice in validation.grid:
        if choice.discriminants == chosen.discriminants:
            curves.setdefault(f"N, at m = {chosen.discriminants}", {})[choice.eigenvectors] = choice.rank1
        if choice.eigenvectors == chosen.eigenvectors:
            curves.setdefault(f"m, at N = {chosen.eigenvectors}", {})[choice.discriminants] = choice.rank1
    return Sweep(title="", parameter="N or m", curves=curves)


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
