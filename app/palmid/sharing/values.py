"""Locks, counted places and small values."""

import mmap
import pickle
import struct
import tempfile
import threading
from typing import Any, Generic, TypeVar

from palmid.sharing.processes import Part

Value = TypeVar("Value")

HEAD = struct.Struct("QQ")  # How often the value has changed, and the size of its pickle, which follows.


class Lock(Part):
    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()

    def share(self, context: Any, workers: int) -> None:
        self._lock = context.Lock()

    def acquire(self, timeout: float) -> bool:
        return self._lock.acquire(timeout=timeout)

    def release(self) -> None:
        self._lock.release()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


class Places(Part):
    """A number of places, for which nobody waits."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self._count, self._free = count, threading.Semaphore(count)

    def share(self, context: Any, workers: int) -> None:
        self._free = context.Semaphore(min(self._count, 2**30))

    def take(self) -> bool:
        return self._free.acquire(False)

    def give_back(self) -> None:
        self._free.release()


class Shared(Part, Generic[Value]):
    """A value to read and change in place under `with`. Among workers that pickles it: keep it small."""

    def __init__(self, value: Value) -> None:
        super().__init__()
        self._value, self._lock = value, threading.Lock()
        self._memory: mmap.mmap | None = None
        self._changes, self._pickled = 0, b""  # As this worker last saw them.

    def share(self, context: Any, workers: int) -> None:
        self._lock = context.Lock()
        # Where the locks are too. Some builds of Python, such as conda's, have no `os.memfd_create`.
        with tempfile.TemporaryFile(dir="/dev/shm") as file:
            file.truncate(mmap.PAGESIZE)
            self._memory = mmap.mmap(file.fileno(), 0)

    def read(self) -> Value:
        """Quick however large the value is, unless it has changed. Another thread may go on changing it."""
        value = self.__enter__()
        self._lock.release()
        return value

    def __enter__(self) -> Value:
        self._lock.acquire()
        try:
            if self._memory:
                self._load(self._memory)
        except BaseException:
            self._lock.release()
            raise
        return self._value

    def __exit__(self, *_: object) -> None:
        try:
            if self._memory:
                self._store(self._memory)
        finally:
            self._lock.release()

    def _load(self, memory: mmap.mmap) -> None:
        changes, size = HEAD.unpack_from(memory)
        if changes != self._changes:
            self._pickled = memory[_span(memory, size)]
            self._changes, self._value = changes, pickle.loads(self._pickled)

    def _store(self, memory: mmap.mmap) -> None:
        if (pickled := pickle.dumps(self._value)) != self._pickled:
            memory[_span(memory, len(pickled))] = self._pickled = pickled
            self._changes += 1
            HEAD.pack_into(memory, 0, self._changes, len(pickled))


def _span(memory: mmap.mmap, size: int) -> slice:
    """Where a pickle of this size lies. The file only grows, for another worker may have mapped more."""
    if (end := HEAD.size + size) > len(memory):
        memory.resize(max(end, memory.size()))
    return slice(HEAD.size, end)
