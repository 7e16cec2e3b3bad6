"""Prometheus metrics. No label holds anything that a caller chose."""

import math
import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from palmid.runtime.service import Service

SECONDS = (0.001, 0.002, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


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
