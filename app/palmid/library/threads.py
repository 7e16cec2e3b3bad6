"""Keeping every core of a server busy from one client."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

AT_ONCE = min(2 * max(os.cpu_count() or 1, 2), 16)  # Two to a core: one works while the other waits to write.


def side_by_side(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """Yield the results in order. Unlike `Executor.map`, it takes only a few jobs ahead."""
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > AT_ONCE:
                yield running.popleft().result()
        yield from (future.result() for future in running)
