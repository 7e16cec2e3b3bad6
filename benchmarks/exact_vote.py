"""Time the RSS paper's exact vote three ways, on one core: palmid's, batched NumPy and FAISS.

    python benchmarks/exact_vote.py

All three search the same 500 subspaces of 80 numbers over the same generated palms. Only our time includes
projecting the probe. Needs the `bench` extra and about 1.5 GB.
"""

import argparse
import statistics
import time
import tracemalloc
from collections.abc import Callable

import faiss
import numpy as np
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from palmid.arrays import Floats, Ints
from palmid.matching.probe import Probe
from palmid.matching.template import feature_matrices
from palmid.subspace.ensemble import Ensemble
from palmid.subspace.exact_vote import ExactVote
from palmid.subspace.recipe import Recipe
from palmid.synthetic.palm import generate_palm

SHOTS = 8

Vote = Callable[[Floats], Ints]


def pixels(palms: int, shots: range) -> Floats:
    rois = (generate_palm(palm, shot) for palm in range(palms) for shot in shots)
    return feature_matrices([Probe(roi).template for roi in rois], "pixels")


def project(ensemble: Ensemble, matrices: Floats) -> Floats:
    return ensemble.features(ensemble.reduce(matrices)).reshape(len(matrices), ensemble.subspaces, -1)


def poll_vote(ensemble: Ensemble, samples: Floats) -> tuple[Vote, int]:
    """Return the vote and the bytes that it holds, the ensemble's weights included."""

    def build() -> ExactVote:
        weights = {name: array.copy() for name, array in ensemble.arrays().items()}
        return ExactVote(Ensemble.from_arrays(weights)).changed(range(len(samples)), samples)

    build()  # Loading the kernels is not the poll's memory.
    tracemalloc.start()
    poll = build()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return lambda probe: poll.nearest(probe)[0], held


def numpy_vote(gallery: Floats) -> tuple[Vote, int]:
    norms = np.einsum("lnf,lnf->ln", gallery, gallery)
    held = gallery.nbytes + norms.nbytes
    return lambda probe: (norms - 2 * (gallery @ probe[:, :, None])[:, :, 0]).argmin(axis=1), held


def faiss_vote(gallery: Floats) -> tuple[Vote, int]:
    indexes = [faiss.IndexFlatL2(gallery.shape[2]) for _ in gallery]
    for index, features in zip(indexes, gallery, strict=True):
        index.add(features)

    def vote(probe: Floats) -> Ints:
        return np.array([index.search(f[None], 1)[1][0, 0] for index, f in zip(indexes, probe, strict=True)])

    return vote, sum(index.ntotal * index.code_size for index in indexes)


def measure(vote: Vote, probes: Floats) -> tuple[float, Ints]:
    """Return the median seconds of CPU for a vote, and all the ballots."""
    seconds, ballots = [], []
    for probe in probes:
        start = time.thread_time()
        ballots.append(vote(probe))
        seconds.append(time.thread_time() - start)
    return statistics.median(seconds), np.array(ballots)


def main(palms: int, probe_count: int) -> None:
    samples, probes = pixels(palms, range(SHOTS)), pixels(probe_count, range(SHOTS, SHOTS + 1))
    ensemble = Recipe(features="pixels").fit(samples, np.arange(len(samples)) // SHOTS)
    gallery = np.ascontiguousarray(project(ensemble, samples).swapaxes(0, 1))
    projected = project(ensemble, probes)
    contenders = {
        "FAISS flat index per subspace": (*faiss_vote(gallery), projected),
        "Batched NumPy": (*numpy_vote(gallery), projected),
        "palmid": (*poll_vote(ensemble, samples), probes),
    }
    results = {name: (*measure(vote, inputs), held) for name, (vote, held, inputs) in contenders.items()}
    reference = results["FAISS flat index per subspace"][1]
    table = Table(
        "", "median ms", "MB", "ballots as FAISS's", title=f"Exact vote over {len(samples):,} samples"
    )
    for name, (seconds, ballots, held) in results.items():
        agreeing = f"{(ballots == reference).sum():,} of {ballots.size:,}"
        table.add_row(name, f"{1e3 * seconds:.1f}", f"{held / 1e6:.1f}", agreeing)
    Console().print(table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--palms", type=int, default=300, help=f"each enrols {SHOTS} samples")
    parser.add_argument("--probes", type=int, default=50)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        main(arguments.palms, arguments.probes)
