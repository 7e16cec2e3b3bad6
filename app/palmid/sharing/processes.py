"""Forking, on Linux. No other thread may be running, and no connection to a database may be open."""

import multiprocessing
import os
import threading
from collections.abc import Callable
from functools import partial
from multiprocessing.process import BaseProcess
from typing import Any
from weakref import WeakSet

_PARTS: WeakSet["Part"] = WeakSet()


class Part:
    """Something that has to be told of a fork."""

    def __init__(self) -> None:
        _PARTS.add(self)

    def share(self, context: Any, workers: int) -> None:
        """Before the fork. `context` is one of `multiprocessing`."""

    def join(self, worker: int) -> None:
        """After it, in each worker."""


def fork(workers: int, work: Callable[[int], object]) -> list[BaseProcess]:
    """Make this process worker 0, and do `work(number)` in each of the others."""
    parts = list(_PARTS)

    def join(worker: int) -> None:
        for part in parts:
            part.join(worker)
        if worker:
            work(worker)

    for part in parts:
        part.share(multiprocessing.get_context("fork"), workers)
    others = [start(partial(join, worker)) for worker in range(1, workers)]
    join(0)
    return others


def start(work: Callable[[], object]) -> BaseProcess:
    """Do the work in a copy of this process, which dies with it."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    def run() -> None:
        threading.Thread(target=follow_parent, name="parent", daemon=True).start()
        work()

    child = multiprocessing.get_context("fork").Process(target=run, daemon=True)
    child.start()
    return child
