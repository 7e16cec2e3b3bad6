"""Time the service over HTTP as its gallery grows. From the checkout, with the `bench` and `test` extras:

    python -m benchmarks [FOLDER]

FOLDER holds a folder of ROIs for each real palm. Those palms are the probes, and generated ones fill the
gallery around them. Without it the probes are generated too. 100,000 palms take 3 GB in the cache and 4 GB
in the database.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from rich import box
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from benchmarks.filler import SHOTS, generated
from benchmarks.measures import Measures, Rows, faiss_vote, yardstick
from benchmarks.palms import Panel, store
from palmid.runtime.setup import open_database
from palmid.settings import Settings
from palmid.storage import directory
from tests.live import serve

NEVER = 86_400  # Seconds until retraining starts by itself, which would run beside the other measures.


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--palms", type=int, nargs="+", default=[100, 1200, 10_000, 100_000])
    parser.add_argument("--probes", type=int, default=2000, help="at most this many enrolled, and strangers")
    parser.add_argument("--database-url", help="an empty database, which is left filled; by default SQLite")
    parser.add_argument("--shortlist", nargs="+", choices=["memory", "pgvector"], default=["memory"])
    parser.add_argument("--cache", type=Path, default=user_cache_path("palmid") / "filler")
    parser.add_argument("--json", type=Path, help="write the figures to this file too")
    return parser.parse_args()


def growing(url: str, panel: Panel, sizes: list[int], cache: Path) -> Iterator[int]:
    """Fill the gallery to each size in turn: the panel's palms first, then generated ones."""
    palms, filled = chain(panel.enrolled.items(), generated(cache, range(max(sizes)))), 0
    with closing(open_database(Settings(database_url=url))) as database:
        with database.connect() as connection:
            if directory.count(connection):
                raise SystemExit("The database has subjects already. Give the benchmark an empty one.")
        for size in sorted(set(sizes)):
            store(database, islice(palms, size - filled))
            database.scrub()
            yield (filled := size)


def measure(folder: str, panel: Panel, samples: int, **settings: object) -> Rows:
    unit = yardstick()
    yield "yardstick", f"{1e3 * unit:.1f} ms"
    start = time.perf_counter()
    with serve(folder, **settings) as server:
        yield "first start", f"{time.perf_counter() - start:.1f} s"
        yield from Measures(server, panel, unit).retraining()
    start = time.perf_counter()
    with serve(folder, **settings) as server:
        yield "restart", f"{time.perf_counter() - start:.1f} s"
        measures = Measures(server, panel, unit)
        yield from measures.searches()
        with serve(folder, **settings | {"admin_key": server.key}) as second:
            yield from measures.crowds(second)
        yield from measures.administration()
    yield from faiss_vote(samples, unit)


def resemblance(panel: Panel) -> dict[str, str]:
    genuine, impostor = panel.scores()
    rows = {f"genuine, percentile {rank}": np.percentile(genuine, rank) for rank in (1, 5, 50, 95)}
    rows |= {"impostor, mean": np.mean(impostor), "impostor, deviation": np.std(impostor)}
    rows |= {f"impostor, percentile {rank}": np.percentile(impostor, rank) for rank in (99, 99.9)}
    return {name: f"{score:.3f}" for name, score in rows.items()}


def show(title: str, columns: dict[str, dict[str, str]]) -> None:
    table = Table("", *columns, title=title, box=box.MARKDOWN)
    for row in next(iter(columns.values())):
        table.add_row(row, *(column[row] for column in columns.values()))
    Console(width=40 + 30 * len(columns)).print(table)


def main(arguments: argparse.Namespace) -> None:
    panels = {"generated": Panel.generate()}
    if arguments.folder:
        panels = {arguments.folder.name: Panel.read(arguments.folder)} | panels
    name, panel = next(iter(panels.items()))
    scores = {name: resemblance(panel) for name, panel in panels.items()}
    show("Scores against a palm of two samples", scores)

    columns: dict[str, dict[str, str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        url = arguments.database_url or f"sqlite:///{folder}/gallery.db"
        for size in growing(url, panel, arguments.palms, arguments.cache):
            os.sync()  # Or the first measures would wait for the disk.
            for shortlist in arguments.shortlist:
                column = columns[f"{size:,} palms, {shortlist}"] = {}
                settings = {"database_url": url, "shortlist": shortlist, "retrain_delay_seconds": NEVER}
                for row, value in measure(
                    folder, panel.within(size, arguments.probes), SHOTS * size, **settings
                ):
                    column[row] = value
                    Console(stderr=True).print(f"{size:,} palms, {shortlist}: {row}: {value}", style="dim")
    show(f"Probes: {name}. Times are medians, with yardsticks in brackets.", columns)
    if arguments.json:
        arguments.json.write_text(json.dumps({"scores": scores, "service": columns}, indent=2))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(parse())
