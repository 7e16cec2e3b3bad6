"""What the commands print. Results go to standard output; progress and errors go to standard error."""

import json
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import chain, islice
from textwrap import indent
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

LONGEST_TABLE = 2000  # Laying out a row takes a millisecond, so more are printed as they come, with tabs.
JOINERS = "\u200c\u200d"  # Invisible, but part of ordinary spelling in Persian and Indic scripts.


def plain(value: object) -> str:
    """Spell out the characters that would steer a terminal, break a line or reorder it."""
    if (text := str(value)).isprintable():
        return text
    return "".join(
        char
        if char.isprintable() or char in JOINERS or unicodedata.category(char) == "Zs"
        else ascii(char)[1:-1]
        for char in text
    )


def say(line: str, *, error: bool = False) -> None:
    typer.echo(plain(line), err=error)


def show_json(value: object) -> None:
    """A result of the library is printed as the server sent it."""
    typer.echo(_json(value))


def show_json_list(values: Iterable[object]) -> None:
    """As `show_json`, without holding them all. After a failure, the list is left open."""
    opening = "["
    for value in values:
        sys.stdout.write(f"{opening}\n{indent(_json(value), '  ')}")
        opening = ","
    typer.echo("[]" if opening == "[" else "\n]")


def _json(value: object) -> str:
    return json.dumps(
        value, indent=2, default=lambda reply: reply.model_dump(mode="json", exclude_unset=True)
    )


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = (["" if cell is None else plain(cell) for cell in row] for row in rows)
    first = list(islice(cells, LONGEST_TABLE + 1))
    if len(first) > LONGEST_TABLE:
        sys.stdout.writelines("\t".join(row) + "\n" for row in chain([list(headings)], first, cells))
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in first:
        table.add_row(*map(Text, row))
    Console().print(table)


def progress_bar() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def when(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}Z" if moment else ""
