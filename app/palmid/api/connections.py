"""What uvicorn lacks: limits on a request's headers, and the body of a request that offers an upgrade.

It has no public hook for these, so pyproject.toml caps its version.
"""

import asyncio

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADER_BYTES = 65_536
INVALID = "Invalid HTTP request received."


class PlainHttp(HttpToolsProtocol):
    """Java's client and `curl --http2` offer `Upgrade: h2c`, and the parser takes their body for HTTP/2.

    So the head of such a request is parsed once more, without the offer.
    """

    _head = b""

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as offer:
                data, self._head = self._head + data[offer.args[0] :], b""
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn's own has.
            except httptools.HttpParserError:
                self.logger.warning(INVALID)
                self.send_400_response(INVALID)
                return

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade() and b"upgrade" in dict(self.headers):
            version = self.parser.get_http_version().encode()
            fields = b"".join(b"%s: %s\r\n" % field for field in self.headers if field[0] != b"upgrade")
            self._head = b"%s %s HTTP/%s\r\n%s\r\n" % (self.parser.get_method(), self.url, version, fields)
        else:
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self._head:
            super().on_message_complete()


def impatient_http(seconds: float) -> type[HttpToolsProtocol]:
    class ImpatientHttp(PlainHttp):
        _timer: asyncio.TimerHandle | None = None
        _unfinished = 0  # Bytes since the last whole head or piece of a body, so trailers count too.
        _idle = False  # Between one whole request and the next.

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

        def on_message_begin(self) -> None:
            if self._idle:
                self._stop_waiting()
            self._idle = False
            super().on_message_begin()

        def on_message_complete(self) -> None:
            self._stop_waiting()  # A body may end after its refusal, and the connection is good for more.
            self._idle = True
            super().on_message_complete()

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
            limit = self.timeout_keep_alive if self._idle else seconds
            self._timer = self._timer or self.loop.call_later(limit, self.transport.close)

        def _stop_waiting(self) -> None:
            if self._timer:
                self._timer.cancel()
            self._timer = None

    return ImpatientHttp
