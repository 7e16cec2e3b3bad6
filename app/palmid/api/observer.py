"""The one middleware: a request id, protective headers, a log line and metrics for each request."""

import logging
import random
import re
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
        self._gate = gate

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 0
        headers = scope["header"] = dict(reversed(scope["headers"]))  # The first of each name.
        request_id = scope["request_id"] = _request_id(headers.get(b"x-request-id", b""))
        scope["gate"] = self._gate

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
        self._gate.journal.note(scope, status, time.perf_counter() - start)
        return None


def _request_id(given: bytes) -> str:
    """The caller's own, if it is plain enough for a header and a log."""
    return str(given, "ascii") if PLAIN_ID.fullmatch(given) else random.randbytes(8).hex()
