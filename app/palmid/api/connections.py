"""Limits on the time and the size of a request's headers, which uvicorn lacks."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADER_BYTES = 65_536


def impatient_http(seconds: float) -> type[HttpToolsProtocol]:
    class ImpatientHttp(HttpToolsProtocol):
        _timer: asyncio.TimerHandle | None = None
        _unfinished = 0  # Bytes since the last whole head or piece of a body, so trailers count too.

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._await_headers()

        def data_received(self, data: bytes) -> None:
            self._unfinished += len(data)
            super().data_received(data)
            if self._unfinished > MAX_HEADER_BYTES:
                self.send_400_response(f"The headers are over {MAX_HEADER_BYTES} bytes.")
            elif self.cycle is None or self.cycle.response_complete:
                self._await_headers()

        def on_headers_complete(self) -> None:
            self._unfinished = 0
            self._stop_waiting()
            super().on_headers_complete()

        def on_body(self, body: bytes) -> None:
            self._unfinished = 0
            super().on_body(body)

        def connection_lost(self, exc: Exception | None) -> None:
            self._stop_waiting()
            super().connection_lost(exc)

        def _await_headers(self) -> None:
            self._timer = self._timer or self.loop.call_later(seconds, self.transport.close)

        def _stop_waiting(self) -> None:
            if self._timer:
                self._timer.cancel()
            self._timer = None

    return ImpatientHttp
