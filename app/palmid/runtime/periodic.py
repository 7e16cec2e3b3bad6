"""Background work that repeats until the service stops."""

import logging
import threading
from collections.abc import Callable

from palmid.storage.database import StorageError

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 0.5


class Periodic(threading.Thread):
    """Runs its steps in turn, twice a second. A step that fails is logged once and tried again."""

    def __init__(self, name: str, *steps: Callable[[], object]) -> None:
        super().__init__(name=name, daemon=True)
        self.stopping = threading.Event()
        self._steps = steps

    def run(self) -> None:
        failing = set()
        while not self.stopping.is_set():
            for step in self._steps:
                try:
                    step()
                except Exception as error:
                    if step not in failing:
                        expected = isinstance(error, StorageError)
                        log.error("%s failed: %s", step.__qualname__, error, exc_info=not expected)
                    failing.add(step)
                else:
                    failing.discard(step)
            self.stopping.wait(INTERVAL_SECONDS)

    def stop(self, *, wait: bool = True) -> None:
        self.stopping.set()
        if wait and self.is_alive():
            self.join()
