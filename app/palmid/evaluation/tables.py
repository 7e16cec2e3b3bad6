"""The figures in words, the same for the terminal and the report."""

from collections import Counter
from dataclasses import dataclass

from palmid.evaluation.metrics import Rate
from palmid.evaluation.results import Evaluation

Row = tuple[str, ...]


@dataclass(frozen=True)
class Table:
    headings: Row
    rows: list[Row]


def summary(evaluation: Evaluation) -> list[str]:
    data = evaluation.data
    parameters = ", ".join(f"{name} {value}" for name, value in evaluation.parameters.items())
    lines = [
        f"{data.folder} ({data.layout}): {data.palms:,} palms in {data.images:,} images, "
        f"{data.whole_hands:,} taken as whole hands.",
        f"{data.enrolled:,} enrolled (up to {data.enroll} a palm), {data.probes:,} probes ({data.probing}).",
        f"{evaluation.method.upper()} on {evaluation.features}: {parameters}.",
    ]
    if evaluation.cross_validation:
        folds = evaluation.cross_validation.folds
        lines.append(
            f"{folds}-fold cross-validation on the gallery chose the eigenvectors and discriminants."
        )
    return lines


def tables(evaluation: Evaluation) -> list[Table]:
    groups = {
        "Every palm enrolled": _closed_set(evaluation),
        "Every third palm a stranger": _open_set(evaluation),
        "Verification": _verification(evaluation),
        "Refused": _refused(evaluation),
        "Baselines, rank-1": [_row(name, rate) for name, rate in evaluation.baselines.items()],
    }
    rates = [Table((title, "%", "Count", "95% interval"), rows) for title, rows in groups.items() if rows]
    return [*rates, Table(("Time in the engine", "ms"), _times(evaluation))]


def sweep_tables(evaluation: Evaluation) -> list[Table]:
    return [
        Table(
            (f"Rank-1 % by {sweep.parameter}", *map(str, next(iter(sweep.curves.values())))),
            [
                (name, *(f"{rate.percent:.1f}" for rate in curve.values()))
                for name, curve in sweep.curves.items()
            ],
        )
        for sweep in evaluation.sweeps
    ]


def _closed_set(evaluation: Evaluation) -> list[Row]:
    cmc, repeats = evaluation.closed_set.cmc, evaluation.subspace
    alone = f"Rank-1, {evaluation.method.upper()} alone"
    return [
        *(_row(f"Rank-{rank}", cmc[rank - 1]) for rank in (1, 5, len(cmc))),
        _row("Named wrongly", evaluation.closed_set.named_wrongly),
        _row(alone, repeats.runs[0])
        if repeats.deviation is None
        else (f"{alone}, {len(repeats.runs)} seeds", f"{repeats.mean:.3f} ± {repeats.deviation:.3f}", "", ""),
    ]


def _open_set(evaluation: Evaluation) -> list[Row]:
    found = evaluation.open_set
    return [
        _row("Not recognised (FNIR)", found.fnir),
        _row(f"Strangers named (FPIR, target {found.target_fpir:g})", found.fpir),
        _row("Named wrongly", found.named_wrongly),
        _row(
            f"FNIR at FPIR {found.at_fpir_percent:g}",
            found.at_fpir.false_negatives if found.at_fpir else None,
        ),
    ]


def _verification(evaluation: Evaluation) -> list[Row]:
    found = evaluation.verification
    rows = [
        _row("False non-matches (FNMR)", found.fnmr),
        _row(f"False matches (FMR, target {found.target_fmr:g})", found.fmr),
    ]
    if found.at_eer:
        rows.append(("Equal error rate (EER)", f"{found.eer:.3f}", "", ""))
        rows.append(_row("  FNMR there", found.at_eer.false_negatives))
        rows.append(_row("  FMR there", found.at_eer.false_positives))
    return rows


def _refused(evaluation: Evaluation) -> list[Row]:
    reasons = Counter(evaluation.refusals.values()).most_common()
    return [
        _row("Captures", evaluation.captures_refused),
        *((f"  {reason}", "", f"{count:,}", "") for reason, count in reasons),
        _row("Enrolments", evaluation.closed_set.enrolments_refused),
    ]


def _times(evaluation: Evaluation) -> list[Row]:
    times = evaluation.times
    milliseconds = {
        "Read a capture, median": times.capture_ms,
        "Enrol a palm, median": times.enrolment_ms,
        "Identify an enrolled palm, median": times.identify_ms,
        "Identify a stranger, median": times.identify_stranger_ms,
        "Train": 1e3 * times.training_s,
    }
    return [(name, f"{value:,.2f}") for name, value in milliseconds.items() if value is not None]


def _row(name: str, rate: Rate | None) -> Row:
    if rate is None or rate.interval is None:
        return name, "", "too little data", ""
    low, high = rate.interval
    return name, f"{rate.percent:.3f}", f"{rate.count:,} of {rate.total:,}", f"{low:.3f} to {high:.3f}"
