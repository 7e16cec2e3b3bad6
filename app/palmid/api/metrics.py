"""Prometheus metrics. No label holds anything that a caller chose, but for a key's name."""

import math
import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from palmid.runtime.service import Service

SECONDS = (0.001, 0.002, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class _ReaderMarks(Collector):
    def __init__(self, service: Service) -> None:
        self._counts = service.marked_captures

    def collect(self) -> Iterator[CounterMetricFamily]:
        meaning = "Captures that showed the reader's own marks"
        family = CounterMetricFamily("palmid_reader_pattern", meaning, labels=("key", "outcome"))
        for labels, count in list(self._counts.items()):
            family.add_metric(labels, count)
        yield family


class Metrics:
    def __init__(self, service: Service) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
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
            ("webhook_waiting", "Events that the webhook has yet to deliver", service.undelivered),
        ):
            Gauge(f"palmid_{name}", meaning, registry=registry).set_function(measure)
