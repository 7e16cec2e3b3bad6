"""A time limit for a request's headers, which uvicorn lacks. Without one, cut connections pile up."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


def impatient_http(seconds: float) -> type[HttpToolsProtocol]:
    class ImpatientHttp(HttpToolsProtocol):
        _timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._await_headers()

        def data_received(self, data: bytes) -> None:
            super().data_received(data)
            if self.cycle is None or self.cycle.response_complete:
                self._await_headers()

        def on_headers_complete(self) -> None:
            self._stop_waiting()
            super().on_headers_complete()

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
