"""`palmid enroll` and `palmid identify`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from palmid.cli.client import Exit, Failure, Json, connect
from palmid.cli.terminal import AsJson, count, say, show_json, show_table

Kind = Annotated[Literal["auto", "roi", "hand"], typer.Option(help="Whether images are ROIs or whole hands.")]


def enroll(
    subject_id: str,
    images: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, help="Captures of one palm.")],
    hand: Annotated[Literal["left", "right"] | None, typer.Option(case_sensitive=False)] = None,
    new_palm: Annotated[bool, typer.Option("--new-palm", help="This is the subject's other hand.")] = False,
    metadata: Annotated[str | None, typer.Option(help="A JSON object to keep with the subject.")] = None,
    kind: Kind = "auto",
    force: Annotated[bool, typer.Option("--force", help="Enrol past a mistaken conflict.")] = False,
    as_json: AsJson = False,
) -> None:
    """Enrol one palm: all of its images, or none."""
    with connect(as_json) as client:
        try:
            answer = client.upload(
                "/enroll",
                "images",
                [image.read_bytes() for image in images],
                subject_id=subject_id,
                hand=hand,
                new_palm=new_palm,
                metadata=metadata,
                kind=kind,
                force=force,
            )
        except Failure as failure:
            if (index := failure.problem.get("image")) is not None:
                failure.args = (f"{images[index]}: {failure}",)
            raise
        if as_json:
            show_json(answer)
        else:
            say(f"Enrolled {answer['subject_id']}: {count(answer['added'], 'new sample')}.")


def identify(
    image: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    top_k: Annotated[int | None, typer.Option(help="How many candidates to list.")] = None,
    kind: Kind = "auto",
    as_json: AsJson = False,
) -> None:
    """Find whose palm an image shows. Exits with 3 when nobody matches."""
    with connect(as_json) as client:
        answer = client.upload("/identify", "image", [image.read_bytes()], top_k=top_k, kind=kind)
        if as_json:
            show_json(answer)
        else:
            show_decision(answer)
    if answer["decision"] != "match":
        raise typer.Exit(Exit.NO_MATCH)


def show_decision(answer: Json) -> None:
    """A key without the `explain` scope gets no scores and no other candidates."""
    line = f"Match: {answer['subject_id']}" if answer["decision"] == "match" else "No match"
    if answer.get("score") is not None:
        line += f" (score {answer['score']:.2f}, threshold {answer['threshold']:.2f})"
    say(line)
    if candidates := answer.get("candidates"):
        votes = f"Votes of {answer['subspaces']}" if answer.get("subspaces") else "Votes"
        show_table(("Candidate", "Hand", "Score", votes), map(_row, candidates))


def _row(candidate: Json) -> tuple[object, ...]:
    score = f"{candidate['score']:.2f}" if "score" in candidate else None
    return candidate["subject_id"], candidate.get("hand"), score, candidate["votes"]
