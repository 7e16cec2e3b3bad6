"""One evaluation, from a folder to its figures."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median

from palmid.evaluation import studies, trials
from palmid.evaluation.cross_validation import cross_validate
from palmid.evaluation.errors import EvaluationError
from palmid.evaluation.layouts import as_text, find_shots
from palmid.evaluation.metrics import Rate
from palmid.evaluation.presentations import present
from palmid.evaluation.protocol import (
    Accepted,
    Plan,
    Reading,
    Refused,
    Split,
    Track,
    accepted,
    quietly,
    read_captures,
)
from palmid.evaluation.results import Data, Evaluation, Repeats, Times
from palmid.evaluation.site import Site
from palmid.evaluation.workers import gather, shares, workers
from palmid.subspace.recipe import Recipe

READ_TOGETHER = 200


def evaluate(folder: Path, plan: Plan, track: Track = quietly) -> tuple[Evaluation, list[Accepted]]:
    """Return the figures, and the captures for a report to show."""
    shots, layout = find_shots(folder, plan.pattern)
    with workers(len(shots)) as pool:
        jobs = [pool.submit(read_captures, share, plan) for share in shares(shots, READ_TOGETHER)]
        readings = gather(jobs, track, "Reading captures")
        split, held_out = Split.of(readings, plan), Split.of(readings, plan, strangers=True)
        _require_usable(split, readings)
        recipe, choice = plan.recipe, None
        if plan.cross_validate:
            recipe, choice = cross_validate(recipe, split, track)
        building = [
            pool.submit(Site, Split(each.gallery, [], []), recipe, plan.policy) for each in (split, held_out)
        ]
        runs = studies.repeat(recipe, split, plan.repeats, pool)
        full, partial = (site.result() for site in track(building, description="Enrolling"))
        shown = present(readings, split, held_out, (full, partial), plan, pool, track)
        subspace = Repeats.of([run.result() for run in runs])
    captures = accepted(readings)
    ranked = [one.ranked for one in shown if one.ranked]
    known = [one.held_out for one in shown if one.held_out and not one.is_stranger]
    strangers = [one.held_out for one in shown if one.held_out and one.is_stranger]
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
        subspace=subspace,
        closed_set=trials.closed_set(full, ranked),
        open_set=trials.open_set(partial, known, strangers, plan),
        verification=trials.verifications([one.verified for one in shown if one.is_probe], plan),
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
        baselines=_baselines(split, recipe, track) if plan.baselines else {},
        sweeps=studies.sweeps(recipe, split, track) if plan.sweeps else [],
    )
    return evaluation, captures


def _baselines(split: Split, recipe: Recipe, track: Track) -> dict[str, Rate | None]:
    from palmid.evaluation.baselines import compare_baselines  # It needs an extra.

    return compare_baselines(split, recipe.features, track)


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
