"""Bounding the memory of decoding. A small file can hold a picture of hundreds of megabytes."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np

from palmid.sharing import Lock

Result = TypeVar("Result")

SMALL = 32 * 2**20  # Bytes. Any number of smaller decodes may run side by side.
CGROUP = Path("/sys/fs/cgroup")  # A container's own.

# One thread, and not a lock: the allocator keeps freed memory for the thread that used it.
_LARGE = ThreadPoolExecutor(1, "decode")
_TURN = Lock()  # Among the workers.


def within_memory(need: int, work: Callable[[], Result]) -> Result:
    """Do work that takes `need` bytes: in turn if that is much, and not at all if it cannot be had."""
    return work() if need <= SMALL else _LARGE.submit(_if_room, need, work).result()


def _if_room(need: int, work: Callable[[], Result]) -> Result:
    """Ask first. Decoders report a failed allocation as damage, and a container over its limit is killed."""
    with _TURN:
        np.empty(need, np.uint8)  # Untouched, it costs nothing. It fails under a limit on the process.
        if need > _left_in_container():
            raise MemoryError
        return work()


def _left_in_container() -> float:
    try:
        limit = int((CGROUP / "memory.max").read_text())
        uses = dict(line.split() for line in (CGROUP / "memory.stat").read_text().splitlines())
    except (OSError, ValueError):  # No container, or a limit of "max".
        return np.inf
    return limit - int(uses["anon"]) - int(uses["shmem"])  # The rest is mostly cache, which gives way.
