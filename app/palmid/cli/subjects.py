"""`palmid subjects`."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from palmid.cli.exits import connect
from palmid.cli.terminal import AsJson, count, plain, say, show_json, show_json_list, show_table, when

if TYPE_CHECKING:
    from palmid.storage.records import Subject


def commands() -> typer.Typer:
    group = typer.Typer(help="List, show, change and delete subjects.", no_args_is_help=True)
    group.command("list")(list_subjects)
    group.command("show")(show_subject)
    group.command("update")(update_subject)
    group.command("duplicates")(list_duplicates)
    group.command("delete")(delete_subject)
    return group


def list_subjects(
    query: Annotated[
        str | None, typer.Argument(help="A part of an id, or of a value in the metadata.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the subjects."""
    with connect(as_json) as gallery:
        subjects = gallery.subjects(query or "")
        if as_json:
            show_json_list(subjects)
        else:
            _show(subjects)


def show_subject(subject_id: str, as_json: AsJson = False) -> None:
    """Show one subject."""
    with connect(as_json) as gallery:
        _show_one(gallery.subject(subject_id), as_json)


def update_subject(
    subject_id: str,
    rename: Annotated[str | None, typer.Option(help="A new id. Palms and history follow.")] = None,
    metadata: Annotated[str | None, typer.Option(help="A JSON object, which replaces the subject's.")] = None,
    group: Annotated[
        list[str] | None, typer.Option(help="Repeat it for several. They replace the subject's.")
    ] = None,
    no_groups: Annotated[bool, typer.Option("--no-groups", help="Leave every group.")] = False,
    suspend: Annotated[bool | None, typer.Option("--suspend/--resume", show_default=False)] = None,
    valid_until: Annotated[
        str | None, typer.Option(help="An RFC 3339 time, the last date in UTC, or 'forever'.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Change what is given, and leave the rest."""
    if group and no_groups:
        raise typer.BadParameter("Give --group or --no-groups, not both.")
    options = {"subject_id": rename, "metadata": metadata, "suspended": suspend, "valid_until": valid_until}
    changes: dict[str, object] = {name: value for name, value in options.items() if value is not None}
    if group or no_groups:
        changes["groups"] = group or []
    if valid_until == "forever":
        changes["valid_until"] = None
    with connect(as_json) as gallery:
        _show_one(gallery.update_subject(subject_id, **changes), as_json)


def list_duplicates(as_json: AsJson = False) -> None:
    """List the pairs of subjects whose palms match each other. Neither of a pair is recognised."""
    with connect(as_json) as gallery:
        pairs = list(gallery.duplicates())
        if as_json:
            show_json(pairs)
        elif pairs:
            show_table(
                ("Subject", "Matches", "Score"), ((*pair.subject_ids, f"{pair.score:.2f}") for pair in pairs)
            )
        else:
            say("No two subjects have a palm in common.")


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


def _show_one(subject: "Subject", as_json: bool) -> None:
    if as_json:
        show_json(subject)
    else:
        _show([subject])


def _show(subjects: Iterable["Subject"]) -> None:
    show_table(("Subject", "Palms", "Access", "Enrolled", "Last seen", "Metadata"), map(_row, subjects))


def _row(subject: "Subject") -> tuple[object, ...]:
    palms = (f"{palm.hand or 'palm'}: {count(len(palm.samples), 'sample')}" for palm in subject.palms)
    metadata = json.dumps(subject.metadata, ensure_ascii=False) if subject.metadata else ""
    access = [*subject.groups, *["SUSPENDED"] * subject.suspended]
    if subject.valid_until:
        access.append(f"until {when(subject.valid_until)}")
    enrolled, seen = subject.created_at.date(), when(subject.last_seen)
    return subject.subject_id, ", ".join(palms), ", ".join(access), enrolled, seen, metadata
