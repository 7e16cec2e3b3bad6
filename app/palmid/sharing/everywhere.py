"""Asking every worker."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

from palmid.sharing.processes import Part

Result = TypeVar("Result")

GONE = (EOFError, OSError)  # The worker has ended, so the service is stopping.


class Everywhere(Part, Generic[Result]):
    """Calling this calls the function in each worker, and returns their results. It must wait for nothing."""

    def __init__(self, function: Callable[[], Result]) -> None:
        super().__init__()
        self._function = function
        self._asking: AbstractContextManager[object] = nullcontext()
        self._others: list[Connection] = []

    def share(self, context: Any, workers: int) -> None:
        self._asking = context.Lock()
        self._pipes = [context.Pipe() for _ in range(workers)]

    def join(self, worker: int) -> None:
        _, own = self._pipes.pop(worker)
        for asking_end, answering_end in self._pipes:
            self._others.append(asking_end)
            answering_end.close()  # Or nobody would notice that its worker has gone.
        threading.Thread(target=self._answer, args=(own,), name="everywhere", daemon=True).start()

    def __call__(self) -> list[Result]:
        answers = []
        with self._asking:
            for other in self._others:
                with suppress(*GONE):
                    other.send(None)
            for other in self._others:
                with suppress(*GONE):
                    answers.append(other.recv())
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        return [self._function(), *answers]

    def _answer(self, connection: Connection) -> None:
        with suppress(*GONE):
            while True:
                connection.recv()
                try:
                    connection.send(self._function())
                except Exception as error:
                    connection.send(error)
