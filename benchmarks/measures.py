"""What is measured on a running service, and beside it. Each measure yields rows of the table."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import numpy as np
import psutil

from benchmarks import exact_vote
from benchmarks.filler import SHOTS
from benchmarks.load import Load, Reply
from benchmarks.palms import UNFILLED, Panel, generated_shots
from tests.live import Server

Rows = Iterator[tuple[str, str]]

SUBSPACES, FEATURES, YARDSTICK_SAMPLES = 500, 80, 2400
WRITES = 50
CROWD_SECONDS = 5
OVERLOAD = 200  # Clients: three times as many as may wait by default.


def yardstick() -> float:
    """Seconds for the textbook vote alone over 2,400 samples, in NumPy on one core."""
    gallery, probes = _features(SUBSPACES, YARDSTICK_SAMPLES)
    return exact_vote.measure(exact_vote.numpy_vote(gallery)[0], probes)[0]


def faiss_vote(samples: int, unit: float) -> Rows:
    """A flat index for each subspace. Only as many are built as fit in 400 MB, and the rest are scaled up."""
    built = int(np.clip(SUBSPACES * YARDSTICK_SAMPLES // samples, 1, SUBSPACES))
    gallery, probes = _features(built, samples)
    vote, held = exact_vote.faiss_vote(gallery)
    yield "FAISS, the vote alone", _time(exact_vote.measure(vote, probes)[0] * SUBSPACES / built, unit)
    yield "FAISS, memory", f"{held * SUBSPACES / built / 1e6:,.0f} MB"


def _features(subspaces: int, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Random, since an exhaustive search takes the same time on any numbers."""
    random = np.random.default_rng(0)
    shapes = (subspaces, samples, FEATURES), (25, subspaces, FEATURES)
    return random.random(shapes[0], np.float32), random.random(shapes[1], np.float32)


class Measures:
    def __init__(self, server: Server, panel: Panel, unit: float) -> None:
        self._server, self._panel, self._unit = server, panel, unit
        self._load = Load(server.client)
        self._returning = [self._showing("/identify", image) for _, image in panel.returning]

    def retraining(self) -> Rows:
        client, start = self._server.client, time.perf_counter()
        job = f"/jobs/{client.post('/train').raise_for_status().json()['id']}"

        def meanwhile() -> Iterator[bytes]:
            for turn, request in enumerate(cycle(self._returning)):
                if turn % 50 == 1 and client.get(job).json()["finished_at"]:
                    return
                yield request

        replies = self._load.in_turn(meanwhile(), 200, 422)
        if error := client.get(job).json()["error"]:
            raise SystemExit(f"Training failed: {error}")
        yield "retrain", f"{time.perf_counter() - start:.1f} s"
        yield "identify meanwhile", self._latency(replies)

    def searches(self) -> Rows:
        panel, load = self._panel, self._load
        load.in_turn(self._returning[:20], 200, 422)
        returning = load.in_turn(self._returning, 200, 422)
        strangers = load.in_turn([self._showing("/identify", image) for image in panel.strangers], 200, 422)
        for who, replies in (("enrolled", returning), ("stranger", strangers)):
            yield f"identify {who}", self._latency(replies)
            yield f"identify {who}, p99", self._latency(replies, 99)
        claims = [self._showing("/verify", image, subject_id=name) for name, image in panel.returning]
        yield "verify", self._latency(load.in_turn(claims, 200, 422))

        answers = [(name, reply.json()) for (name, _), reply in zip(panel.returning, returning, strict=True)]
        firsts = [(name, (answer.get("candidates") or [{}])[0]) for name, answer in answers]
        yield "rank-1", _share([first.get("subject_id") == name for name, first in firsts])
        yield "fnir", _share([answer.get("subject_id") != name for name, answer in answers])
        yield (
            "named wrongly",
            _share([answer.get("subject_id") not in (None, name) for name, answer in answers]),
        )
        yield "fpir", _share([reply.json().get("subject_id") is not None for reply in strangers])

    def crowds(self, second: Server) -> Rows:
        """`second` is another replica on the same database and the same cores."""
        alone = self._rate(self._load, 1)
        yield "1 client", f"{alone:.0f} /s"
        rate = self._rate(self._load, 16)
        yield "16 clients", f"{rate:.0f} /s ({rate / alone:.2f} times)"
        with ThreadPoolExecutor() as pool:
            rate = sum(pool.map(self._rate, (self._load, Load(second.client)), (8, 8)))
        yield "16 clients, 2 replicas", f"{rate:.0f} /s ({rate / alone:.2f} times)"
        replies = self._load.together(self._returning, OVERLOAD, CROWD_SECONDS, 200, 422, 503)
        refused = [reply for reply in replies if reply.status == 503 and reply.retry_after]
        yield f"503 among {OVERLOAD} clients", self._latency(refused) if refused else "none"

    def administration(self) -> Rows:
        load, names = self._load, [f"newcomer-{number}" for number in range(WRITES)]
        enrolments = [
            load.request(
                "POST",
                "/enroll",
                data={"subject_id": name},
                files=[("images", shot) for shot in generated_shots(2 * UNFILLED + number, SHOTS)],
            )
            for number, name in enumerate(names)
        ]
        yield f"enrol {SHOTS} images", self._latency(load.in_turn(enrolments, 201))
        for row, path in (("list a page", "/subjects"), ("list by part of an id", "/subjects?query=comer-7")):
            yield row, self._latency(load.in_turn([load.request("GET", path)] * WRITES, 200))
        deletions = [load.request("DELETE", f"/subjects/{name}") for name in names]
        yield "delete", self._latency(load.in_turn(deletions, 204))
        yield "resident memory", f"{psutil.Process(self._server.pid).memory_info().rss / 1e6:,.0f} MB"

    def _rate(self, load: Load, clients: int) -> float:
        start = time.perf_counter()
        return len(load.together(self._returning, clients, CROWD_SECONDS, 200, 422)) / (
            time.perf_counter() - start
        )

    def _showing(self, path: str, image: bytes, **fields: str) -> bytes:
        return self._load.request("POST", path, data=fields, files={"image": image})

    def _latency(self, replies: Sequence[Reply], percentile: int = 50) -> str:
        return _time(float(np.percentile([reply.seconds for reply in replies], percentile)), self._unit)


def _time(seconds: float, unit: float) -> str:
    return f"{1e3 * seconds:,.1f} ms ({seconds / unit:.2f})"


def _share(outcomes: Sequence[bool]) -> str:
    return f"{100 * np.mean(outcomes):.2f}% ({sum(outcomes)}/{len(outcomes)})"
