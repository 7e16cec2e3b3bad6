"""`palmid export`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from palmid.cli.exits import connect
from palmid.cli.terminal import AsJson, count, progress_bar, say, show_json


def export(
    file: Annotated[Path, typer.Argument(dir_okay=False, readable=False, help="The zip file to write.")],
    subject: Annotated[str | None, typer.Option(help="Only this subject, with their history.")] = None,
    as_json: AsJson = False,
) -> None:
    """Save every subject, with metadata and ROIs, in a file that only you can read."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up, as for Ctrl-C.
    with connect(as_json) as gallery, progress_bar() as bar:
        task = bar.add_task("Exporting", total=None)
        subjects = gallery.export(
            file,
            subject_id=subject,
            progress=lambda size: bar.update(task, description=f"Exporting: {size / 1e6:,.0f} MB"),
        )
    if as_json:
        show_json({"file": str(file), "subjects": subjects})
    else:
        say(f"Exported {count(subjects, 'subject')} to {file}.")
