"""The `palmid` command. Each command imports what is heavy for itself, so that the others start fast."""

import typer

from app.cli.evaluate import evaluate


def main() -> None:
    cli = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_show_locals=False,  # They would show keys and images.
    )

    @cli.callback()
    def palmid() -> None:
        """Palmprint identification."""

    cli.command()(evaluate)
    cli(prog_name="palmid")
