"""One evaluation, from a folder to its figures."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median

from palmid import capture
from palmid.evaluation import studies, trials
from palmid.evaluation.baselines import compare_baselines
from palmid.evaluation.cross_validation import cross_validate
from palmid.evaluation.errors import EvaluationError
from palmid.evaluation.layouts import as_text, find_shots
from palmid.evaluation.metrics import Rate
from palmid.evaluation.protocol import (
    Accepted,
    Plan,
    Reading,
    Refused,
    Split,
    Track,
    accepted,
    quietly,
    read_capture,
)
from palmid.evaluation.results import Data, Evaluation, Times
from palmid.evaluation.site import TOP_K, Search, Site
from palmid.recognition import recognizer


def evaluate(folder: Path, plan: Plan, track: Track = quietly) -> tuple[Evaluation, list[Accepted]]:
    """Return the figures, and the captures for a report to show."""
    shots, layout = find_shots(folder, plan.pattern)
    capture.warm_up()  # Compiling is no part of the times.
    readings = [read_capture(shot, plan.kind) for shot in track(shots, description="Reading captures")]
    split, held_out = Split.of(readings, plan), Split.of(readings, plan, strangers=True)
    _require_usable(split, readings)
    recognizer.warm_up()
    recipe, choice = plan.recipe, None
    if plan.cross_validate:
        recipe, choice = cross_validate(recipe, split, track)
    captures = accepted(readings)

    def search(site: Site, probes: Sequence[Reading], description: str, top_k: int = TOP_K) -> list[Search]:
        return [site.search(probe, top_k) for probe in track(probes, description=description)]

    full, partial = Site(split, recipe, plan.policy, track), Site(held_out, recipe, plan.policy, track)
    ranked = search(full, split.probes, "Identifying among all palms", trials.DEEPEST_RANK)
    known = search(partial, held_out.probes, "Identifying with strangers held out")
    strangers = search(partial, held_out.strangers, "Presenting strangers")
    evaluation = Evaluation(
        data=Data(
            folder=as_text(Path(folder.resolve().name)),
            layout=layout.name,
            palms=len(split.gallery),
            images=len(readings),
            whole_hands=sum(each.is_hand for each in captures),
            enroll=plan.enroll,
            probing=plan.probes,
            enrolled=len(split.enrolled),
            probes=len(split.probes),
        ),
        method=recipe.method,
        features=recipe.features,
        parameters=recipe.parameters(),
        subspace=studies.repeat(recipe, split, plan.repeats, track),
        closed_set=trials.closed_set(full, ranked),
        open_set=trials.open_set(partial, known, strangers, plan),
        verification=trials.verifications(full, split, plan, track),
        captures_refused=Rate.of(isinstance(reading, Refused) for reading in readings),
        refusals={reading.shot.name: reading.reason for reading in readings if isinstance(reading, Refused)},
        times=Times(
            capture_ms=1e3 * median(each.seconds for each in captures),
            enrolment_ms=_median_ms(partial.enrolment_seconds),
            identify_ms=_median_ms(search.seconds for search in known),
            identify_stranger_ms=_median_ms(search.seconds for search in strangers),
            training_s=partial.training_seconds,
        ),
        worst_errors=trials.worst_errors(ranked + known, strangers),
        cross_validation=choice,
        baselines=compare_baselines(split, recipe.features, track) if plan.baselines else {},
        sweeps=studies.sweeps(recipe, split, track) if plan.sweeps else [],
    )
    return evaluation, captures


def _require_usable(split: Split, readings: Sequence[Reading]) -> None:
    if not split.probes:
        raise EvaluationError("No palm has a second image to probe with. Check the folder and --pattern.")
    if not split.enrolled:
        first = next(reading for reading in readings if isinstance(reading, Refused))
        raise EvaluationError(
            f"Every capture to enrol was refused, such as {first.shot.name}: {first.reason}."
        )


def _median_ms(seconds: Iterable[float | None]) -> float | None:
    measured = [value for value in seconds if value is not None]
    return 1e3 * median(measured) if measured else None
