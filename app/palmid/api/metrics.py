"""Prometheus metrics. No label holds anything that a caller chose, but for a key's name."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.samples import Sample

from palmid.runtime.service import Service

SECONDS = (0.001, 0.002, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

Counts = list[Metric]  # Of one worker.


class _ReaderMarks(Collector):
    def __init__(self, service: Service) -> None:
        self._counts = service.marked_captures

    def collect(self) -> Iterator[CounterMetricFamily]:
        meaning = "Captures that showed the reader's own marks"
        family = CounterMetricFamily("palmid_reader_pattern", meaning, labels=("key", "outcome"))
        for labels, count in list(self._counts.items()):
            family.add_metric(labels, count)
        yield family


class _Process(ProcessCollector):
    def collect(self) -> Iterator[Metric]:
        """A page that several workers share is divided among them, so that their sum counts it once."""
        for family in super().collect():
            if family.name == "process_resident_memory_bytes":
                with suppress(OSError):
                    sizes = re.findall(r"\nPss: +(\d+)", Path("/proc/self/smaps_rollup").read_text())
                    family.samples = [Sample(family.name, {}, 1024 * float(size)) for size in sizes]
            yield family


class _Sums(Collector):
    def __init__(self, workers: list[Counts]) -> None:
        self._workers = workers

    def collect(self) -> Iterator[Metric]:
        for families in zip(*self._workers, strict=True):
            values: dict[tuple[str, tuple[tuple[str, str], ...]], list[float]] = {}
            for sample in (sample for family in families for sample in family.samples):
                values.setdefault((sample.name, tuple(sample.labels.items())), []).append(sample.value)
            total = Metric(families[0].name, families[0].documentation, families[0].type)
            for (name, labels), each in values.items():
                is_a_time = name.endswith(("_created", "_start_time_seconds"))
                total.add_sample(name, dict(labels), min(each) if is_a_time else sum(each))
            yield total


class Metrics:
    def __init__(self, service: Service) -> None:
        self._own = registry = CollectorRegistry()
        self._common = CollectorRegistry()  # What every worker sees alike.
        _Process(registry=registry)
        self.requests = Histogram(
            "palmid_request_seconds",
            "Time to answer",
            ("operation", "status"),
            registry=registry,
            buckets=SECONDS,
        )
        self.decisions = Counter(
            "palmid_decisions", "Searches and verifications", ("operation", "decision"), registry=registry
        )
        self.refusals = Counter("palmid_refusals", "Errors answered", ("code", "reason"), registry=registry)
        registry.register(_ReaderMarks(service))
        meaning = "Events that the webhook has yet to deliver"
        Gauge("palmid_webhook_waiting", meaning, registry=registry).set_function(service.undelivered)

        replica = service.replica

        def model_age() -> float:
            created_at = replica.last_seen.model_created_at
            return time.time() - created_at.timestamp() if created_at else math.nan

        for name, meaning, measure in (
            ("gallery_subjects", "Subjects enrolled", lambda: replica.last_seen.subjects),
            ("gallery_samples", "Samples enrolled", lambda: len(replica.last_seen.recognizer.gallery)),
            ("model_version", "The serving model, or 0", lambda: replica.last_seen.model_version or 0),
            ("model_age_seconds", "Time since the serving model was trained", model_age),
            ("audit_waiting", "Audit entries not yet written", lambda: len(service.audit)),
        ):
            Gauge(f"palmid_{name}", meaning, registry=self._common).set_function(measure)

    def counts(self) -> Counts:
        return list(self._own.collect())

    def text(self, workers: list[Counts]) -> bytes:
        return generate_latest(_Sums(workers)) + generate_latest(self._common)
