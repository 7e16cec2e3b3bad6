"""Time the service over HTTP as its gallery grows. From the checkout, with the `bench` and `test` extras:

    python -m benchmarks [FOLDER] [--loose FOLDER] [--palms 1000000] [--keep FOLDER]

FOLDER holds a folder of ROIs for each real palm. Those palms are the probes, and generated ones fill the
gallery around them. Without it the probes are generated too. A million palms take 15 GB of disk.
"""

import argparse
import base64
import json
import os
import tempfile
import time
from collections import deque
from pathlib import Path

import numpy as np
from rich.console import Console
from threadpoolctl import threadpool_limits

from benchmarks.filler import SHOTS
from benchmarks.galleries import fill
from benchmarks.measures import Measures, Rows, faiss_vote, show, yardstick
from benchmarks.palms import Panel
from palmid.encryption import chunks_of
from palmid.settings import Settings, sqlite_url
from tests.live import serve

NEVER = 86_400  # Seconds until retraining starts by itself, which would run beside the other measures.
LARGE = 100_000  # Palms. From here on there are fewer probes, and fewer measures.
KEY = base64.b64encode(bytes(32)).decode()  # No secret: it is there to be timed.


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--loose", type=Path, help="carelessly cropped palms, to enrol and search as well")
    parser.add_argument("--palms", type=int, nargs="+", default=[1200, LARGE])
    parser.add_argument("--probes", type=int, help="of each kind: 2,000, or 400 in a large gallery")
    parser.add_argument("--encrypted", action="store_true")
    parser.add_argument("--keep", type=Path, help="keep each SQLite database here, and use it again")
    parser.add_argument("--database-url", help="an empty database, which is left filled; by default SQLite")
    parser.add_argument("--json", type=Path, help="write the figures to this file too")
    return parser.parse_args()


def measure(folder: str, panel: Panel, loose: Panel | None, size: int, **settings: object) -> Rows:
    settings["workers"] = ""  # The default, which `serve` does not give the tests.
    unit = yardstick()
    yield "yardstick", f"{1e3 * unit:.1f} ms"
    with serve(folder, **settings) as server:
        yield from Measures(server, panel, unit).retraining()
    start = time.perf_counter()
    with serve(folder, **settings) as server:
        yield "restart", f"{time.perf_counter() - start:.1f} s"
        measures = Measures(server, panel, unit)
        yield from measures.searches()
        yield from measures.careless(loose) if loose else ()
        yield from measures.crowds() if size < LARGE else ()
        yield from measures.administration()
        yield from measures.memory()
    if size < LARGE:
        single = settings | {"workers": 1, "admin_key": server.key}
        with serve(folder, **single) as first, serve(folder, **single) as second:
            yield from Measures(first, panel, unit).replicas(second)
        yield from faiss_vote(SHOTS * size, unit)


def settle(file: Path) -> None:
    """Get a SQLite file written out and into the page cache, or the measures would be of the disk."""
    os.sync()
    if file.exists():
        with file.open("rb") as data:
            deque(chunks_of(data), maxlen=0)


def resemblance(panel: Panel) -> dict[str, str]:
    genuine, impostor = panel.scores()
    rows = {f"genuine, percentile {rank}": np.percentile(genuine, rank) for rank in (1, 5, 50, 95)}
    rows |= {"impostor, mean": np.mean(impostor), "impostor, deviation": np.std(impostor)}
    rows |= {f"impostor, percentile {rank}": np.percentile(impostor, rank) for rank in (99, 99.9)}
    return {name: f"{score:.3f}" for name, score in rows.items()}


def main(arguments: argparse.Namespace) -> None:
    panel = Panel.read(arguments.folder) if arguments.folder else Panel.generate()
    loose = arguments.loose and Panel.read(arguments.loose, strangers=False)
    known, scores = panel.enrolled | (loose.enrolled if loose else {}), {}
    if arguments.folder and min(arguments.palms) < LARGE:
        scores = {arguments.folder.name: resemblance(panel), "generated": resemblance(Panel.generate())}
        show("Scores against a palm of two samples", scores)

    columns: dict[str, dict[str, str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for size in sorted(set(arguments.palms)):
            file = Path(arguments.keep or folder, f"{size}{'-encrypted' * arguments.encrypted}.db").absolute()
            settings = {"database_url": arguments.database_url or sqlite_url(file)}
            settings |= {"encryption_key": KEY} if arguments.encrypted else {}
            fill(Settings(data_dir=folder, **settings), known, size)
            settle(file)
            probes = arguments.probes or (2000 if size < LARGE else 400)
            panels = (
                panel.within(size, probes),
                loose.within(size, probes) if loose and size >= len(known) else None,
            )
            column = columns[f"{size:,} palms"] = {}
            for row, value in measure(folder, *panels, size, retrain_delay_seconds=NEVER, **settings):
                column[row] = value
                Console(stderr=True).print(f"{size:,} palms: {row}: {value}", style="dim")
    show("Times are medians, with yardsticks in brackets.", columns)
    if arguments.json:
        arguments.json.write_text(json.dumps({"scores": scores, "service": columns}, indent=2))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(parse())
