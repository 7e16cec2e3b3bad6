"""A file that is made as it is sent."""

import asyncio
from collections.abc import Generator
from contextlib import closing

from fastapi.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from palmid.api.calls import Call


class Download(StreamingResponse):
    """Closes its source however it ends, and gives up on a reader that has stopped reading."""

    def __init__(self, call: Call, chunks: Generator[bytes, None, None], name: str, media_type: str) -> None:
        super().__init__(
            chunks, headers={"Content-Disposition": f'attachment; filename="{name}"'}, media_type=media_type
        )
        self._chunks, self._timeout = chunks, call.gate.service.settings.transfer_timeout_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            await asyncio.wait_for(send(message), self._timeout)

        with closing(self._chunks):
            await super().__call__(scope, receive, send_in_time)
