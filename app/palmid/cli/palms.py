"""`palmid enroll`, `palmid identify` and `palmid verify`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

import typer

from palmid.cli.exits import Exit, connect
from palmid.cli.terminal import AsJson, count, say, show_json, show_table
from palmid.errors import RefusalError

if TYPE_CHECKING:
    from palmid.schemas.comparison import Comparison
    from palmid.schemas.recognition import Candidate, Identification, Verification

Frames = Annotated[
    list[Path],
    typer.Argument(exists=True, dir_okay=False, help="A capture, or several frames of one presentation."),
]
Kind = Annotated[Literal["auto", "roi", "hand"], typer.Option(help="Whether images are ROIs or whole hands.")]


def enroll(
    subject_id: str,
    images: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, help="Captures of one palm.")],
    hand: Annotated[Literal["left", "right"] | None, typer.Option(case_sensitive=False)] = None,
    new_palm: Annotated[bool, typer.Option("--new-palm", help="This is the subject's other hand.")] = False,
    metadata: Annotated[str | None, typer.Option(help="A JSON object to add to the subject's.")] = None,
    group: Annotated[list[str] | None, typer.Option(help="A group to join. Repeat it for several.")] = None,
    valid_until: Annotated[
        str | None, typer.Option(help="An RFC 3339 time, or the last date in UTC.")
    ] = None,
    kind: Kind = "auto",
    force: Annotated[bool, typer.Option("--force", help="Enrol past a mistaken conflict.")] = False,
    as_json: AsJson = False,
) -> None:
    """Enrol one palm: all of its images, or none."""
    with connect(as_json) as gallery, naming(images):
        # The library reads metadata from JSON text too, as a form sends it.
        answer = gallery.enroll(
            subject_id,
            images,
            hand=hand,
            metadata=cast(Any, metadata or None),
            groups=group or None,
            valid_until=valid_until,
            kind=kind,
            new_palm=new_palm,
            force=force,
        )
        if as_json:
            show_json(answer)
        else:
            say(f"Enrolled {answer.subject_id}: {count(answer.added, 'new sample')}.")


def identify(
    images: Frames,
    top_k: Annotated[int | None, typer.Option(help="How many candidates to list.")] = None,
    kind: Kind = "auto",
    as_json: AsJson = False,
) -> None:
    """Find whose palm an image shows. Exits with 3 when nobody matches."""
    with connect(as_json) as gallery, naming(images):
        conclude(gallery.identify(images, top_k=top_k, kind=kind), as_json)


def verify(subject_id: str, images: Frames, kind: Kind = "auto", as_json: AsJson = False) -> None:
    """Say whether an image shows the subject's palm. Exits with 3 when it does not."""
    with connect(as_json) as gallery, naming(images):
        conclude(gallery.verify(subject_id, images, kind=kind), as_json)


@contextmanager
def naming(images: Sequence[Path]) -> Iterator[None]:
    """Let a refusal's line begin with the file at fault."""
    try:
        yield
    except RefusalError as refusal:
        if refusal.image is not None:
            refusal.args = (f"{images[refusal.image]}: {refusal}",)
        raise


def conclude(answer: "Identification | Verification | Comparison", as_json: bool) -> None:
    if as_json:
        show_json(answer)
    else:
        show_decision(answer)
    if answer.decision != "match":
        raise typer.Exit(Exit.NO_MATCH)


def show_decision(answer: "Identification | Verification | Comparison") -> None:
    """A key without the `explain` scope gets no scores and no other candidates."""
    line = "Match" if answer.decision == "match" else "No match"
    if subject_id := getattr(answer, "subject_id", None):
        line += f": {subject_id}"
    if reason := getattr(answer, "reason", None):
        line += f": {reason}"
    if answer.score is not None:
        line += f" (score {answer.score:.2f}, threshold {answer.threshold:.2f})"
    say(line)
    if metadata := getattr(answer, "metadata", None):
        say(json.dumps(metadata, ensure_ascii=False))
    if candidates := getattr(answer, "candidates", None):
        votes = f"Votes of {subspaces}" if (subspaces := getattr(answer, "subspaces", 0)) else "Votes"
        show_table(("Candidate", "Hand", "Score", votes), map(_row, candidates))


def _row(candidate: "Candidate") -> tuple[object, ...]:
    score = None if candidate.score is None else f"{candidate.score:.2f}"
    return candidate.subject_id, candidate.hand, score, candidate.votes
