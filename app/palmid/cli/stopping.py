"""How a long-running command ends on a signal, whatever it is stuck in."""

import logging
import os
import signal
import sys
import threading
from types import FrameType
from typing import NoReturn

log = logging.getLogger(__name__)

GRACE_SECONDS = 8  # For requests under way.
STOP_SECONDS = 9.5  # For everything. Container runtimes kill after 10.

failed = threading.Event()  # Makes the exit status 1, so that whatever runs the command starts it again.


def interrupt_on_signals() -> None:
    """Only on the first. A worker is sent several, and another would break into its exit as a failure."""
    first = threading.Lock()

    def interrupt(_number: int, _frame: FrameType | None) -> None:
        if first.acquire(blocking=False):
            start_countdown()
            raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)


def start_countdown() -> None:
    def give_up() -> None:
        log.error("Stopping without waiting any longer. Is the database answering?")
        leave()

    timer = threading.Timer(STOP_SECONDS, give_up)
    timer.daemon = True
    timer.start()


def leave() -> NoReturn:
    """Exit without Python's teardown, which would pull the compiler away under a thread that is in it."""
    sys.stdout.flush()
    os._exit(failed.is_set())
