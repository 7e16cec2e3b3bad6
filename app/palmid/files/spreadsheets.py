"""CSV that a spreadsheet opens with the users' text still text."""

import csv
import io
import re
from collections.abc import Iterable

# Where a spreadsheet would see a formula begin. In many languages it splits cells at semicolons.
FORMULA = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[-=+@\uff0d\uff1d\uff0b\uff20])")


def csv_heading(names: Iterable[str]) -> bytes:
    return "\ufeff".encode() + csv_rows([names])  # Without the mark, Excel guesses the encoding.


def csv_rows(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        [FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode()
