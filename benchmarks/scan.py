"""Compare palmid's scan of the search keys with FAISS's binary indexes, on the same keys and probes.

    python -m benchmarks.scan FOLDER LOOSE [--palms 100000] [--indexes BFlat BIVF1024]

FAISS has no masks. So it finds each pose's neighbours by plain Hamming distance, and palmid then ranks those.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.filler import POOL, SHOTS, generated
from benchmarks.measures import show
from benchmarks.palms import Panel, some
from palmid.arrays import Ints, Words
from palmid.capture import accept
from palmid.matching.probe import Probe
from palmid.matching.search_keys import KEY_WORDS, Queries, empty_blocks, put_keys, rank_blocks, rank_keys
from palmid.matching.template import unpack
from palmid.recognition.search import QUICK, THOROUGH, Effort

Search = Callable[[Queries, int], Ints]  # The rows of that many keys.

NEIGHBOURS = 16  # Asked of FAISS for each pose.
# By the name that FAISS's factory takes: how widely each index searches, at two settings.
BREADTHS = {"BFlat": [0], "BIVF1024": [8, 64], "BHNSW16": [32, 128], "BHash8x16": [0, 1]}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("loose", type=Path, help="carelessly cropped palms")
    parser.add_argument("--palms", type=int, default=100_000)
    parser.add_argument("--probes", type=int, default=50, help="of each kind")
    parser.add_argument("--indexes", nargs="*", choices=BREADTHS, default=BREADTHS)
    return parser.parse_args()


def palmid_search(keys: Words) -> Search:
    blocks, live = empty_blocks(len(keys)), np.ones(len(keys), np.bool_)
    put_keys(blocks, np.arange(len(keys)), keys)
    return lambda queries, count: rank_blocks(queries, blocks, live, count)[0]


def faiss_index(name: str, keys: Words) -> faiss.IndexBinary:
    index = faiss.index_binary_factory(64 * KEY_WORDS, name)
    index.train(keys[:: max(len(keys) // 40_000, 1)].copy().view(np.uint8))
    index.add(keys.view(np.uint8))
    return index


def faiss_search(index: faiss.IndexBinary, keys: Words, breadth: int, queries: Queries, count: int) -> Ints:
    if isinstance(index, faiss.IndexBinaryIVF):
        index.nprobe = breadth
    elif isinstance(index, faiss.IndexBinaryHNSW):
        index.hnsw.efSearch = breadth
    elif isinstance(index, faiss.IndexBinaryMultiHash):
        index.nflip = breadth
    _, found = index.search(queries.keys.view(np.uint8), NEIGHBOURS)
    rows = np.unique(found[found >= 0])
    return rows[rank_keys(queries, keys[rows], count)[0]]


def trial(search: Search, probes: Sequence[tuple[int, Probe]], effort: Effort) -> str:
    """The median CPU time, and how often the probe's palm is among the samples that a search takes."""
    seconds, found = [], []
    for palm, probe in probes:
        queries, start = probe.queries(effort.poses, effort.sides), time.thread_time()
        rows = search(queries, effort.ranked)
        seconds.append(time.thread_time() - start)
        found.append(palm in rows // SHOTS)
    return f"{1e3 * np.median(seconds):,.1f} ms, {np.mean(found):.0%}"


def spread(keys: Words, strangers: Sequence[Probe]) -> dict[str, str]:
    """Of each key's agreement with a stranger, under the pose that suits it best."""
    agreements = []
    for probe in strangers:
        queries = probe.queries(QUICK.poses)
        rows, best = rank_keys(queries, keys, len(keys))
        masks, differences = queries.masks[best], keys[rows] ^ queries.keys[best]
        bits, unequal = (np.bitwise_count(each).sum(1, int) for each in (masks, differences & masks))
        agreements.append((bits - 2 * unequal) / np.sqrt(bits))
    rows = {"mean": np.mean(agreements), "deviation": np.std(agreements)}
    rows |= {f"percentile {rank}": np.percentile(agreements, rank) for rank in (99, 99.9, 99.99)}
    return {name: f"{value:.2f}" for name, value in rows.items()}


def gallery(known: dict, palms: int) -> Words:
    keys = np.empty((palms, SHOTS, KEY_WORDS), np.uint64)
    for palm, (_, samples) in enumerate(chain(known.items(), generated(range(palms - len(known))))):
        keys[palm] = unpack([sample.template for sample in samples])["key"]
    return keys.reshape(-1, KEY_WORDS)


def main(arguments: argparse.Namespace) -> None:
    panel, loose = Panel.read(arguments.folder), Panel.read(arguments.loose, strangers=False)
    known = panel.enrolled | loose.enrolled
    keys, place = gallery(known, arguments.palms), {name: palm for palm, name in enumerate(known)}
    strangers = [Probe(accept(image).roi) for image in some(panel.strangers, arguments.probes)]
    whole, composed = np.split(keys[SHOTS * len(known) :][: 2 * SHOTS * POOL], [SHOTS * POOL])
    kinds = {"real": keys[: SHOTS * len(panel.enrolled)], "generated whole": whole, "composed": composed}
    show(
        "Keys against strangers", {name: spread(part, strangers) for name, part in kinds.items() if len(part)}
    )

    enrolled, careless = (
        [(place[name], Probe(accept(image).roi)) for name, image in some(each.returning, arguments.probes)]
        for each in (panel, loose)
    )
    columns: dict[str, dict[str, str]] = {"built in": {}, "quick, enrolled": {}, "thorough, loose": {}}

    def measure(name: str, search: Search, built: float) -> None:
        search(enrolled[0][1].queries(1), 1)  # Loads the kernels.
        figures = f"{built:.1f} s", trial(search, enrolled, QUICK), trial(search, careless, THOROUGH)
        for column, figure in zip(columns.values(), figures, strict=True):
            column[name] = figure

    start = time.thread_time()
    measure("palmid", palmid_search(keys), time.thread_time() - start)
    for name in arguments.indexes:
        start = time.thread_time()
        index, built = faiss_index(name, keys), time.thread_time() - start
        for breadth in BREADTHS[name]:
            measure(f"{name}, breadth {breadth}", partial(faiss_search, index, keys, breadth), built)
    show(f"{arguments.palms:,} palms: CPU time, and the probes whose palm is found", columns)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(parse())
