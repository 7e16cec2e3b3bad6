"""`palmid compare` and `palmid inspect`, which need no server."""

import base64
import os
from pathlib import Path
from typing import Annotated

import typer

import palmid
from palmid.cli.exits import Exit, reporting
from palmid.cli.palms import Kind, conclude, naming
from palmid.cli.terminal import AsJson, say, show_json

Picture = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]


def compare(image: Picture, other: Picture, kind: Kind = "auto", as_json: AsJson = False) -> None:
    """Say whether two pictures show the same palm. Exits with 3 when they do not."""
    with reporting(as_json), naming([image, other]):
        conclude(palmid.compare(image, other, kind=kind), as_json)


def inspect(
    image: Picture,
    roi: Annotated[
        Path | None,
        typer.Option("--roi", "--save-roi", dir_okay=False, help="Save the palm's region in this PNG file."),
    ] = None,
    kind: Kind = "auto",
    as_json: AsJson = False,
) -> None:
    """Find the palm in a picture and judge it. Exits with 4 when it would be refused."""
    if roi and roi.exists() and roi.samefile(image):
        raise typer.BadParameter("That would overwrite the picture.", param_hint="--roi")
    with reporting(as_json), naming([image]):
        found = palmid.inspect(image, kind=kind)
        if roi:
            with open(roi, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(base64.b64decode(found.roi))
        if as_json:
            show_json(found)
        else:
            what = "a whole hand" if found.kind == "hand" else "a cropped palm"
            width, height = found.size
            say(f"{'Acceptable' if found.acceptable else 'Refused'}: {what} in {width} x {height} pixels.")
            for reason in found.quality.reasons:
                say(f"{reason.advice} ({reason.code})")
    if not found.acceptable:
        raise typer.Exit(Exit.REFUSED)
