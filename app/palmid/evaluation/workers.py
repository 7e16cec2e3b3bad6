"""Processes to evaluate on every core. Threads would not do: a search mostly holds the interpreter lock."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits

from palmid.evaluation.protocol import Track
from palmid.settings import cores

Item = TypeVar("Item")

IMAGES_A_WORKER = 300  # Fewer take less time than starting one does.


@contextmanager
def workers(images: int) -> Iterator[Executor]:
    count = min(cores(), images // IMAGES_A_WORKER)
    fresh = multiprocessing.get_context("spawn")  # The progress bar's thread rules out a fork.
    pool = ProcessPoolExecutor(count, fresh, _start_worker) if count > 1 else ThreadPoolExecutor(1)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def shares(items: Sequence[Item], most: int) -> list[Sequence[Item]]:
    """Cut the items into runs of at most `most`, and at least one for each core while they last."""
    count = max(-(-len(items) // most), min(cores(), len(items) // IMAGES_A_WORKER))
    return [items[len(items) * index // count : len(items) * (index + 1) // count] for index in range(count)]


def gather(futures: Sequence[Future[list[Item]]], track: Track, description: str) -> list[Item]:
    return [item for future in track(futures, description=description) for item in future.result()]


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, with no traceback.
    threadpool_limits(1)
    cv2.setNumThreads(1)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
