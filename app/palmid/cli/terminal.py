"""What the commands print. Results go to standard output; progress and errors go to standard error."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

JOINERS = "\u200c\u200d"  # Invisible, but part of ordinary spelling in Persian and Indic scripts.


def plain(value: object) -> str:
    """Spell out the characters that would steer a terminal, break a line or reorder it."""
    return "".join(
        char
        if char.isprintable() or char in JOINERS or unicodedata.category(char) == "Zs"
        else ascii(char)[1:-1]
        for char in str(value)
    )


def say(line: str, *, error: bool = False) -> None:
    typer.echo(plain(line), err=error)


def show_json(value: object) -> None:
    """A result of the library is printed as the server sent it."""
    typer.echo(
        json.dumps(value, indent=2, default=lambda reply: reply.model_dump(mode="json", exclude_unset=True))
    )


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else plain(cell)) for cell in row))
    Console().print(table)


def progress_bar() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def when(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}Z" if moment else ""
