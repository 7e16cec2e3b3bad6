"""The `palmid` command. Each command imports what is heavy for itself, so that the others start fast."""

import typer

from app.cli import keys, subjects
from app.cli.demo import demo
from app.cli.evaluate import evaluate
from app.cli.export import export
from app.cli.importing import import_subjects
from app.cli.palms import enroll, identify
from app.cli.serve import reset_admin_key, serve, worker
from app.cli.train import train

LOCAL = "On this machine"
REMOTE = "Over HTTP, with PALMID_URL and PALMID_KEY"


def main() -> None:
    cli = typer.Typer(
        help="Palmprint identification.",
        no_args_is_help=True,
        pretty_exceptions_show_locals=False,  # They would show keys and images.
    )
    for local in (serve, worker, reset_admin_key, demo, evaluate):
        cli.command(rich_help_panel=LOCAL)(local)
    for remote in (enroll, identify, train, export):
        cli.command(rich_help_panel=REMOTE)(remote)
    cli.command("import", rich_help_panel=REMOTE)(import_subjects)
    cli.add_typer(subjects.commands(), name="subjects", rich_help_panel=REMOTE)
    cli.add_typer(keys.commands(), name="keys", rich_help_panel=REMOTE)
    cli(prog_name="palmid")
