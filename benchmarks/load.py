"""A load generator that costs little, since it shares its cores with the service: requests are built once."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from itertools import cycle
from typing import Any, NamedTuple

import httpx


class Reply(NamedTuple):
    status: int
    seconds: float
    retry_after: int
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


Send = Callable[[bytes], Awaitable[Reply]]


class Load:
    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def request(self, method: str, path: str, **content: Any) -> bytes:
        """A request as it goes over the wire. The keywords are httpx's."""
        request = self._client.build_request(method, path, **content)
        lines = [b"%s %s HTTP/1.1" % (method.encode(), request.url.raw_path)]
        return b"\r\n".join([*lines, *map(b": ".join, request.headers.raw), b"", request.read()])

    def in_turn(self, requests: Iterable[bytes], *expected: int) -> list[Reply]:
        """One client sends each request."""

        async def client() -> list[Reply]:
            async with self._connection(expected) as send:
                return [await send(request) for request in requests]

        return asyncio.run(client())

    def together(
        self, requests: Sequence[bytes], clients: int, seconds: float, *expected: int
    ) -> list[Reply]:
        """Each client sends its next request when it has an answer, or when `Retry-After` has passed."""
        replies, shared, end = [], cycle(requests), time.perf_counter() + seconds

        async def client() -> None:
            async with self._connection(expected) as send:
                while time.perf_counter() < end:
                    replies.append(reply := await send(next(shared)))
                    if reply.retry_after:
                        await asyncio.sleep(reply.retry_after)

        async def crowd() -> None:
            await asyncio.gather(*(client() for _ in range(clients)))

        asyncio.run(crowd())
        return replies

    @asynccontextmanager
    async def _connection(self, expected: Sequence[int]) -> AsyncIterator[Send]:
        reader, writer = await asyncio.open_connection(self._client.base_url.host, self._client.base_url.port)

        async def send(request: bytes) -> Reply:
            start = time.perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(_number(head, b"content-length"))
            reply = Reply(int(head[9:12]), time.perf_counter() - start, _number(head, b"retry-after"), body)
            if reply.status not in expected:
                raise RuntimeError(f"{request.split(b' HTTP')[0].decode()}: {reply.status} {body.decode()}")
            return reply

        try:
            yield send
        finally:
            writer.close()


def _number(head: bytes, name: bytes) -> int:
    found = re.search(rb"\n%s: (\d+)" % name, head)
    return int(found[1]) if found else 0
