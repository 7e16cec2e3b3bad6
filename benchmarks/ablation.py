"""What the subspaces add: misses, wrong names and time with no model, with RSS and with S2DLDP.

    python -m benchmarks.ablation FOLDER [--enroll 4] [--probes 700]

Every third palm is a stranger, as in `palmid evaluate`. Times are CPU time, from the ROI to the decision.
"""

import argparse
import time
from pathlib import Path
from statistics import median

from threadpoolctl import threadpool_limits

from benchmarks.palms import some
from palmid.evaluation.layouts import find_shots
from palmid.evaluation.protocol import Plan, Reading, Split, read_capture
from palmid.evaluation.site import Search, Site
from palmid.recognition.model import train
from palmid.subspace.recipe import Recipe


def timed(site: Site, reading: Reading) -> tuple[Search, float]:
    start = time.thread_time()
    return site.search(reading, top_k=1), 1e3 * (time.thread_time() - start)


def ablate(folder: Path, plan: Plan, most: int) -> None:
    readings = [read_capture(shot, plan.kind) for shot in find_shots(folder, plan.pattern)[0]]
    split = Split.of(readings, plan, strangers=True)
    site = Site(split, plan.recipe, plan.policy)
    known, strangers, samples = (
        some(split.probes, most),
        some(split.strangers, most // 2),
        site.recognizer.gallery,
    )
    recognizers = {
        "no model": site.recognizer.with_model(None),
        "RSS": site.recognizer,
        "S2DLDP": site.recognizer.with_model(train(list(samples), Recipe(method="s2dldp"))),
    }
    results: dict[str, list[tuple[Search, float]]] = {name: [] for name in recognizers}
    for reading in known + strangers:  # In turns, so that a busy moment slows all three alike.
        for name, recognizer in recognizers.items():
            site.recognizer = recognizer
            results[name].append(timed(site, reading))
    print(f"{folder.name}: {len(known)} enrolled probes, {len(strangers)} of strangers")
    for name, answers in results.items():
        missed = sum(search.named != search.palm for search, _ in answers[: len(known)])
        wrong = sum(search.named_wrongly for search, _ in answers)
        typical = median(ms for _, ms in answers[: len(known)])
        print(f"  {name}: {missed} missed, {wrong} wrong, {typical:.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--enroll", type=int, default=4, help="shots enrolled for each palm")
    parser.add_argument("--probes", type=int, default=700, help="at most; and half as many strangers")
    given = parser.parse_args()
    threadpool_limits(1)
    ablate(given.folder, Plan(enroll=given.enroll), given.probes)
