"""`palmid subjects`."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from palmid.cli.exits import connect
from palmid.cli.terminal import AsJson, count, plain, say, show_json, show_table

if TYPE_CHECKING:
    from palmid.storage.records import Subject


def commands() -> typer.Typer:
    group = typer.Typer(help="List, show and delete subjects.", no_args_is_help=True)
    group.command("list")(list_subjects)
    group.command("show")(show_subject)
    group.command("delete")(delete_subject)
    return group


def list_subjects(
    query: Annotated[str | None, typer.Argument(help="Only ids that contain this.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the subjects."""
    with connect(as_json) as gallery:
        subjects = gallery.subjects(query or "")
        if as_json:
            show_json(list(subjects))
        else:
            _show(subjects)


def show_subject(subject_id: str, as_json: AsJson = False) -> None:
    """Show one subject."""
    with connect(as_json) as gallery:
        subject = gallery.subject(subject_id)
        if as_json:
            show_json(subject)
        else:
            _show([subject])


def delete_subject(
    subject_id: str,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    as_json: AsJson = False,
) -> None:
    """Erase a subject's images, templates and metadata."""
    if not yes:
        typer.confirm(f"Erase {plain(subject_id)} for good?", abort=True, err=True)
    with connect(as_json) as gallery:
        gallery.delete_subject(subject_id)
        if as_json:
            show_json({"deleted": subject_id})
        else:
            say(f"Deleted {subject_id}.")


def _show(subjects: Iterable["Subject"]) -> None:
    show_table(("Subject", "Palms", "Enrolled", "Metadata"), map(_row, subjects))


def _row(subject: "Subject") -> tuple[str, str, str, str]:
    palms = (f"{palm.hand or 'palm'}: {count(len(palm.samples), 'sample')}" for palm in subject.palms)
    metadata = json.dumps(subject.metadata, ensure_ascii=False) if subject.metadata else ""
    return subject.subject_id, ", ".join(palms), str(subject.created_at.date()), metadata
