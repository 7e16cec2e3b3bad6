"""The one hop from the event loop to a thread."""

import asyncio
import math
import threading
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar

from palmid.errors import RefusalError
from palmid.sharing import Places

Result = TypeVar("Result")
Job = tuple[Callable[[], Any], asyncio.Future[Any]]


class Pool:
    """Threads behind a queue so short that a refusal is quicker than the wait would be.

    An executor's threads take turns. Here the one that finished last goes first, since its caches are warm.
    """

    def __init__(self, name: str, threads: int, waiting: int, workers: int) -> None:
        """The numbers are the whole service's. A worker has a thread to spare, as requests come unevenly."""
        self._name, self._room = name, Places(threads + waiting)
        self._unstarted = min(threads, math.ceil(threads / workers) + 1)
        self._lock = threading.Lock()
        self._waiting: deque[Job] = deque()
        self._idle: list[SimpleQueue[Job | None]] = []
        self._threads: dict[threading.Thread, SimpleQueue[Job | None]] = {}

    async def run(self, work: Callable[[], Result]) -> Result:
        if not self._room.take():
            raise RefusalError("overloaded", "Too many requests are waiting. Try again shortly.")
        try:
            return await self._submit(work)
        finally:
            self._room.give_back()

    def close(self) -> None:
        for thread, inbox in self._threads.items():
            inbox.put(None)
            thread.join()

    def _submit(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        outcome = asyncio.get_running_loop().create_future()
        with self._lock:
            if self._unstarted and not self._idle:
                self._start_thread()
            if self._idle:
                self._idle.pop().put((work, outcome))
            else:
                self._waiting.append((work, outcome))
        return outcome

    def _start_thread(self) -> None:
        inbox: SimpleQueue[Job | None] = SimpleQueue()
        thread = threading.Thread(target=self._work, args=(inbox,), name=self._name, daemon=True)
        thread.start()
        self._threads[thread] = inbox
        self._idle.append(inbox)
        self._unstarted -= 1

    def _work(self, inbox: SimpleQueue[Job | None]) -> None:
        while self._do(inbox.get(), inbox):  # In a call of its own, so that an idle thread holds no image.
            pass

    def _do(self, job: Job | None, inbox: SimpleQueue[Job | None]) -> bool:
        if job is None:
            return False
        work, outcome = job
        result = error = None
        try:
            result = None if outcome.cancelled() else work()
        except BaseException as raised:
            error = raised
        with self._lock:
            if self._waiting:
                inbox.put(self._waiting.popleft())
            else:
                self._idle.append(inbox)
        outcome.get_loop().call_soon_threadsafe(_settle, outcome, result, error)
        del job, outcome, error  # The error's traceback holds this frame, and through it the images.
        return True


def _settle(outcome: asyncio.Future[Any], result: object, error: BaseException | None) -> None:
    if outcome.cancelled():
        return
    if error:
        outcome.set_exception(error)
    else:
        outcome.set_result(result)
