"""Time `palmid import` of generated palms: a folder, then its export as a restore and as a merge.

python -m benchmarks.imports [--palms 100000]
"""

import argparse
import json
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.filler import SHOTS
from benchmarks.measures import show
from benchmarks.palms import UNFILLED, generated_shots
from benchmarks.routes import cpu_seconds
from tests.live import PALMID, Server, environment, serve


def draw(folder: Path, identity: int) -> None:
    (own := folder / f"generated-{identity:08}").mkdir(parents=True)
    for number, png in enumerate(generated_shots(identity, SHOTS)):
        (own / f"{number}.png").write_bytes(png)


def command(server: Server, *words: object) -> dict:
    variables = environment(url=server.url, key=server.key)
    return json.loads(
        subprocess.run([*PALMID, *map(str, words), "--json"], env=variables, stdout=subprocess.PIPE).stdout
    )


def timed(server: Server, source: Path) -> dict[str, str]:
    start, used = time.perf_counter(), cpu_seconds()
    report = command(server, "import", source)
    return {
        "seconds": f"{time.perf_counter() - start:,.1f}",
        "CPU seconds": f"{cpu_seconds() - used:,.1f}",
        "subjects": f"{report['subjects']:,}",
        "images refused": f"{len(report['refused']):,}",
    }


def main(palms: int, scratch: Path) -> None:
    folder, export, columns = scratch / "palms", scratch / "all.zip", {}
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(draw, folder), range(palms), chunksize=100))
    for name, source in (("folder", folder), ("restore", export), ("merge", export)):
        with tempfile.TemporaryDirectory(dir=scratch) as site, serve(site) as server:
            if name == "merge":
                server.enrol("already here", UNFILLED)
            columns[name] = timed(server, source)
            if name == "folder":
                command(server, "export", export)
    show(f"Importing {palms:,} palms of {SHOTS} images", columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--palms", type=int, default=100_000)
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args().palms, Path(temporary))
