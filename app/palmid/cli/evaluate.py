"""`palmid evaluate`."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated, Literal, TypeVar

import typer
from rich.progress import Progress

from palmid.cli.terminal import AsJson, plain, progress_bar, say, show_json, show_table
from palmid.errors import needing_extra
from palmid.files.drafts import replacing

Step = TypeVar("Step")


def _rate(value: float | None) -> float | None:
    if value is not None and not 0 < value < 100:
        raise typer.BadParameter("Give a percentage above 0 and below 100.")
    return value


def _writable(path: Path | None) -> Path | None:
    """Find out before the long run, not after it."""
    if path is None:
        return None
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise typer.BadParameter("Name an ordinary file.")
    try:
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise typer.BadParameter(f"Its folder cannot be written to: {error.strerror}.") from error
    return path


def evaluate(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Holds one folder per palm.")],
    enroll: Annotated[int, typer.Option(min=1, max=20, help="Shots to enrol of each palm.")] = 4,
    probes: Annotated[
        Literal["later", "rest"], typer.Option(help="Probe with later sessions, or with every other shot.")
    ] = "later",
    pattern: Annotated[
        str | None,
        typer.Option(
            help="File names such as '{palm}_{session}_{shot}', or folders, tongji, polyu, polyu-ms, iitd, "
            "casia. Those are recognised without it."
        ),
    ] = None,
    kind: Annotated[Literal["roi", "hand", "auto"], typer.Option(help="What the images show.")] = "auto",
    method: Literal["rss", "s2dldp"] = "rss",
    features: Annotated[Literal["lines", "pixels"], typer.Option(help="The papers use pixels.")] = "lines",
    parameter: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="The seed, or a parameter of the method."),
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, max=100, help="Seeds to run RSS alone with.")] = 1,
    cross_validate: Annotated[bool, typer.Option("--cross-validate", help="Choose N and m first.")] = False,
    sweeps: Annotated[bool, typer.Option("--sweeps", help="Vary both methods' parameters.")] = False,
    baselines: Annotated[bool, typer.Option("--baselines", help="Run the papers' comparisons.")] = False,
    at_fpir: Annotated[
        float, typer.Option(callback=_rate, help="Report FNIR at this FPIR, in percent.")
    ] = 0.1,
    target_fpir: Annotated[
        float | None, typer.Option(callback=_rate, help="Replaces the service's default, in percent.")
    ] = None,
    target_fmr: Annotated[
        float | None, typer.Option(callback=_rate, help="Replaces the service's default, in percent.")
    ] = None,
    impostor_pairs: Annotated[int, typer.Option(min=0, max=10**7, help="False claims to verify.")] = 10_000,
    report: Annotated[
        Path | None, typer.Option(callback=_writable, help="Write an HTML report here.")
    ] = None,
    scores: Annotated[
        Path | None, typer.Option(callback=_writable, help="Write every attempt's score here, as CSV.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure accuracy and speed on a folder of palms. Needs no server, and touches no gallery."""
    from pydantic import ValidationError
    from threadpoolctl import threadpool_limits

    from palmid.evaluation import run
    from palmid.evaluation.errors import EvaluationError
    from palmid.evaluation.protocol import Plan
    from palmid.evaluation.scores import scores_csv
    from palmid.evaluation.tables import summary, sweep_tables, tables
    from palmid.recognition.decision import Policy
    from palmid.subspace.recipe import Recipe

    if report and report == scores:
        raise typer.BadParameter("Name another file than the report.", param_hint="--scores")
    try:  # Before the long run, not after it.
        if report:
            with needing_extra("report", "--report needs Matplotlib and Jinja"):
                from palmid.evaluation.report import render
        if baselines:
            with needing_extra("sklearn", "--baselines needs scikit-learn"):
                import palmid.evaluation.baselines  # noqa: F401
    except ImportError as error:
        say(str(error), error=True)
        raise typer.Exit(2) from error
    settings = dict(setting.partition("=")[::2] for setting in parameter or ())
    try:
        recipe = Recipe.model_validate({"method": method, "features": features} | settings)
    except ValidationError as error:
        problems = (": ".join([*map(str, problem["loc"]), problem["msg"]]) for problem in error.errors())
        raise typer.BadParameter(plain("; ".join(problems)), param_hint="--set") from error
    targets = {"fpir": target_fpir, "fmr": target_fmr}
    plan = Plan(
        enroll=enroll,
        probes=probes,
        pattern=pattern,
        kind=kind,
        recipe=recipe,
        policy=Policy(**{name: percent / 100 for name, percent in targets.items() if percent}),
        at_fpir=at_fpir,
        impostor_pairs=impostor_pairs,
        repeats=repeats,
        cross_validate=cross_validate,
        sweeps=sweeps,
        baselines=baselines,
    )
    try:
        with threadpool_limits(1), progress_bar() as bar:  # One thread, as in the serving process.
            evaluation, captures = run.evaluate(folder, plan, partial(_track, bar))
        if as_json:
            show_json(evaluation.model_dump(mode="json"))
        else:
            for line in summary(evaluation):
                say(line)
            for table in tables(evaluation) + sweep_tables(evaluation):
                say("")
                show_table(table.headings, table.rows)
        if scores:
            _write_privately(scores, scores_csv(evaluation))
            say(f"Wrote {scores}.", error=True)
        if report:
            _write_privately(report, render(evaluation, captures).encode())
            say(f"Wrote {report}. It shows palms, so only you can read it.", error=True)
    except (EvaluationError, OSError) as error:
        say(str(error), error=True)
        raise typer.Exit(2) from error


def _track(bar: Progress, steps: Sequence[Step], *, description: str) -> Iterator[Step]:
    """Show one stage at a time: the sweeps have more than a screen holds."""
    task = bar.add_task(description)
    yield from bar.track(steps, task_id=task)
    bar.remove_task(task)


def _write_privately(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)
