"""What is measured on a running service, and beside it. Each measure yields rows of the table."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle

import numpy as np
import psutil
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks import exact_vote
from benchmarks.filler import SHOTS
from benchmarks.load import Load, Reply
from benchmarks.palms import UNFILLED, Panel, generated_shots
from tests.live import Server

Rows = Iterator[tuple[str, str]]

SUBSPACES, FEATURES, YARDSTICK_SAMPLES = 500, 80, 2400
WRITES = 20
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
        sizes = []

        def meanwhile() -> Iterator[bytes]:
            for turn, request in enumerate(cycle(self._returning)):
                if turn % 20 == 1:
                    sizes.append(self._megabytes())
                    if client.get(job).json()["finished_at"]:
                        return
                yield request

        replies = self._load.in_turn(meanwhile(), 200, 422)
        if error := client.get(job).json()["error"]:
            raise SystemExit(f"Training failed: {error}")
        yield "retrain", f"{time.perf_counter() - start:.1f} s"
        yield "identify meanwhile", self._latency(replies)
        yield "memory meanwhile, at most", f"{max(sizes):,.0f} MB"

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

        yield from _rates("enrolled", panel, returning)
        yield "strangers named", _share([reply.json().get("subject_id") is not None for reply in strangers])

    def careless(self, panel: Panel) -> Rows:
        replies = self._load.in_turn(
            [self._showing("/identify", image) for _, image in panel.returning], 200, 422
        )
        yield "identify loose", self._latency(replies)
        yield from _rates("loose", panel, replies)

    def crowds(self) -> Rows:
        yield "1 client", f"{self._rate(self._load, 1):.0f} /s"
        yield "16 clients", f"{self._rate(self._load, 16):.0f} /s"
        replies = self._load.together(self._returning, OVERLOAD, CROWD_SECONDS, 200, 422, 503)
        refused = [reply for reply in replies if reply.status == 503 and reply.retry_after]
        yield f"503 among {OVERLOAD} clients", self._latency(refused) if refused else "none"

    def replicas(self, second: Server) -> Rows:
        """This server and `second` have one worker each, on the same database and the same cores."""
        yield "16 clients, 1 worker", f"{self._rate(self._load, 16):.0f} /s"
        with ThreadPoolExecutor() as pool:
            rate = sum(pool.map(self._rate, (self._load, Load(second.client)), (8, 8)))
        yield "16 clients, 2 replicas of 1 worker", f"{rate:.0f} /s"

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

    def memory(self) -> Rows:
        """After a crowd, so that every worker has searched."""
        self._load.together(
            [self._showing("/identify", image) for image in self._panel.strangers], 8, 3, 200, 422
        )
        yield "memory", f"{self._megabytes():,.0f} MB"

    def _megabytes(self) -> float:
        """The proportional set size of all the service's processes: a page that they share counts once."""
        server, total = psutil.Process(self._server.pid), 0
        for process in (server, *server.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
        return total / 1e6

    def _rate(self, load: Load, clients: int) -> float:
        start = time.perf_counter()
        return len(load.together(self._returning, clients, CROWD_SECONDS, 200, 422)) / (
            time.perf_counter() - start
        )

    def _showing(self, path: str, image: bytes, **fields: str) -> bytes:
        return self._load.request("POST", path, data=fields, files={"image": image})

    def _latency(self, replies: Sequence[Reply], percentile: int = 50) -> str:
        return _time(float(np.percentile([reply.seconds for reply in replies], percentile)), self._unit)


def show(title: str, columns: dict[str, dict[str, str]]) -> None:
    table = Table("", *columns, title=title, box=box.MARKDOWN)
    for row in dict.fromkeys(row for column in columns.values() for row in column):
        table.add_row(row, *(column.get(row, "") for column in columns.values()))
    Console(width=50 + 30 * len(columns)).print(table)


def _rates(who: str, panel: Panel, replies: Sequence[Reply]) -> Rows:
    """A refused capture is a miss."""
    answers = [(name, reply.json()) for (name, _), reply in zip(panel.returning, replies, strict=True)]
    firsts = [(name, (answer.get("candidates") or [{}])[0]) for name, answer in answers]
    named = [(name, answer.get("subject_id")) for name, answer in answers]
    yield f"{who}: rank-1", _share([first.get("subject_id") == name for name, first in firsts])
    yield f"{who}: missed", _share([given != name for name, given in named])
    yield f"{who}: named wrongly", _share([given not in (None, name) for name, given in named])


def _time(seconds: float, unit: float) -> str:
    return f"{1e3 * seconds:,.1f} ms ({seconds / unit:.2f})"


def _share(outcomes: Sequence[bool]) -> str:
    return f"{100 * np.mean(outcomes):.2f}% ({sum(outcomes)}/{len(outcomes)})"
