"""`palmid audit` and `palmid events`."""

import json
import time
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from palmid.cli.exits import connect
from palmid.cli.terminal import AsJson, show_json_list, show_table, when
from palmid.files.drafts import replacing

if TYPE_CHECKING:
    from palmid.storage.records import AuditEntry

POLL_SECONDS = 1
SHOWN = 50


def audit(
    query: Annotated[str, typer.Argument(help="Only entries with this in one of their texts.")] = "",
    since: Annotated[str | None, typer.Option(help="From this RFC 3339 time, or this date in UTC.")] = None,
    until: Annotated[str | None, typer.Option(help="Before this time, or through this date in UTC.")] = None,
    action: Annotated[str, typer.Option(help="Such as identify or enroll.")] = "",
    actor: Annotated[str, typer.Option(help="A key's name.")] = "",
    subject_id: Annotated[str, typer.Option("--subject", help="A subject's id.")] = "",
    outcome: Annotated[str, typer.Option(help="Such as match or no_match.")] = "",
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV that is safe in a spreadsheet.")] = False,
    as_json: AsJson = False,
) -> None:
    """List who did what, newest first. The table has the newest 50; CSV and JSON have all."""
    if as_csv and as_json:
        raise typer.BadParameter("Give --csv or --json, not both.")
    filters = {"query": query, "since": since, "until": until}
    filters |= {"action": action, "actor": actor, "subject_id": subject_id, "outcome": outcome}
    with connect(as_json) as gallery:
        if as_csv:
            for chunk in gallery.audit_csv(**filters):
                typer.echo(chunk, nl=False)
        elif as_json:
            show_json_list(gallery.audit(**filters))
        else:
            headings = ("Time", "Key", "Action", "Subject", "Outcome", "Detail")
            show_table(headings, map(_row, islice(gallery.audit(**filters), SHOWN)))


def _row(entry: "AuditEntry") -> tuple[object, ...]:
    return when(entry.at), entry.actor, entry.action, entry.subject_id, entry.outcome, entry.detail


def events(
    cursor_file: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Keeps the place, so that the next run goes on from it."),
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Wait for new events until Ctrl-C.")] = False,
) -> None:
    """Print the audit log oldest first, one JSON object a line."""
    with connect(as_json=False) as gallery:
        cursor = _stored(cursor_file) if cursor_file else None
        while True:
            page = gallery.events(cursor)
            for entry in page.items:
                typer.echo(json.dumps(entry.model_dump(mode="json")))
            if cursor_file and page.next != cursor:  # Afterwards, so that a crash repeats and never skips.
                with replacing(cursor_file) as draft:
                    draft.write_text(page.next, encoding="ascii")
            cursor = page.next
            if not page.items:
                if not follow:
                    return
                time.sleep(POLL_SECONDS)


def _stored(file: Path) -> str | None:
    return file.read_text(encoding="utf-8-sig", errors="replace").strip() if file.exists() else None
