"""The `palmid` command. Each command imports what is heavy for itself, so that the others start fast."""

import io
import sys
from typing import Annotated

import typer

import palmid
from palmid.cli import keys, subjects
from palmid.cli.backup import backup, decrypt, restore
from palmid.cli.demo import demo
from palmid.cli.evaluate import evaluate
from palmid.cli.events import audit, events
from palmid.cli.export import export
from palmid.cli.importing import import_subjects
from palmid.cli.palms import enroll, identify, verify
from palmid.cli.pictures import compare, inspect
from palmid.cli.serve import reset_admin_key, serve, worker
from palmid.cli.train import train

LOCAL = "On this machine"
REMOTE = "Over HTTP, with PALMID_URL and PALMID_KEY"


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"palmid {palmid.__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows writes pipes and files in cp1252, which lacks the letters of many names.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    cli = typer.Typer(
        help="Palmprint identification.",
        no_args_is_help=True,
        pretty_exceptions_show_locals=False,  # They would show keys and images.
    )
    cli.callback()(_options)
    for local in (serve, worker, reset_admin_key, backup, restore, decrypt, demo, compare, inspect, evaluate):
        cli.command(rich_help_panel=LOCAL)(local)
    for remote in (enroll, identify, verify, train, audit, events, export):
        cli.command(rich_help_panel=REMOTE)(remote)
    cli.command("import", rich_help_panel=REMOTE)(import_subjects)
    cli.add_typer(subjects.commands(), name="subjects", rich_help_panel=REMOTE)
    cli.add_typer(keys.commands(), name="keys", rich_help_panel=REMOTE)
    cli(prog_name="palmid")
