"""The log line and the metrics of each request, written in batches after the answers have gone."""

import asyncio
import logging
import threading
import time
from collections import deque
from typing import Any

from starlette.types import Scope

from palmid.api.metrics import Metrics

log = logging.getLogger(__name__)

DELAY_SECONDS = 0.05


class Journal:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._unwritten: deque[tuple[float, float, dict[str, Any], str | None, str]] = deque()
        self._writing = threading.Lock()
        self._due = False

    def note(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's name, not its path: a log that held subjects' ids would outlive their erasure.
        operation = getattr(scope.get("route"), "name", None) or "other"
        fields = {"request_id": scope["request_id"], "operation": operation, "status": status, "ms": 0.0}
        reason = ""
        if client := scope.get("client"):
            fields["client"] = client[0]
        if caller := scope.get("caller"):
            fields["key"] = caller.name
        if refusal := scope.get("refusal"):
            fields["code"], reason = refusal.code, next(iter(refusal.reasons), "")
        self._unwritten.append((time.time(), seconds, fields, scope.get("decision"), reason))
        if not self._due:
            self._due = True
            asyncio.get_running_loop().call_later(DELAY_SECONDS, self.write)

    def write(self) -> None:
        with self._writing:
            self._due = False
            while self._unwritten:
                self._write(*self._unwritten.popleft())

    def _write(
        self, at: float, seconds: float, fields: dict[str, Any], decision: str | None, reason: str
    ) -> None:
        operation, status = fields["operation"], fields["status"]
        self._metrics.requests.labels(operation, status).observe(seconds)
        if decision:
            self._metrics.decisions.labels(operation, decision).inc()
        if code := fields.get("code"):
            self._metrics.refusals.labels(code, reason).inc()
        routine = status == 200 and operation in ("live", "ready", "metrics")
        if log.isEnabledFor(level := logging.DEBUG if routine else logging.INFO):
            extra = {"fields": fields | {"ms": round(1e3 * seconds, 2)}}
            record = log.makeRecord(log.name, level, "", 0, "request", (), None, extra=extra)
            record.created = at
            log.handle(record)
