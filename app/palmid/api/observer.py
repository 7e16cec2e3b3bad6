"""The one middleware: a request id, protective headers, a log line and metrics for each request."""

import logging
import re
import secrets
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from palmid.api.calls import Gate
from palmid.api.problems import respond
from palmid.errors import RefusalError

log = logging.getLogger(__name__)

PLAIN_ID = re.compile(rb"[\w.:-]{1,64}")
HEADERS = ((b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"))


class Observer:
    def __init__(self, app: ASGIApp, gate: Gate) -> None:
        self._app = app
        self._metrics = gate.metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 0
        request_id = scope["request_id"] = _request_id(scope)

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *HEADERS, (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        except Exception:
            log.exception("The request failed.", extra={"fields": {"request_id": request_id}})
            if (
                not status
            ):  # Otherwise the server drops the connection, which shows the reply to be cut short.
                fault = RefusalError(
                    "internal_error", f"The log has the cause, under request id {request_id}."
                )
                await respond(scope, fault)(scope, receive, send_with_headers)
        self._observe(scope, status, time.perf_counter() - start)
        return None

    def _observe(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's name, not its path: a log that held subjects' ids would outlive their erasure.
        operation = getattr(scope.get("route"), "name", None) or "other"
        self._metrics.requests.labels(operation, status).observe(seconds)
        fields = {
            "request_id": scope["request_id"],
            "operation": operation,
            "status": status,
            "ms": round(1e3 * seconds, 2),
        }
        if client := scope.get("client"):
            fields["client"] = client[0]
        if caller := scope.get("caller"):
            fields["key"] = caller.name
        if refusal := scope.get("refusal"):
            fields["code"] = refusal.code
            self._metrics.refusals.labels(refusal.code, next(iter(refusal.reasons), "")).inc()
        routine = status == 200 and operation in ("live", "ready", "metrics")
        log.log(logging.DEBUG if routine else logging.INFO, "request", extra={"fields": fields})


def _request_id(scope: Scope) -> str:
    """The caller's own, if it is plain enough for a header and a log."""
    given = dict(scope["headers"]).get(b"x-request-id", b"")
    return str(given, "ascii") if PLAIN_ID.fullmatch(given) else secrets.token_hex(8)
