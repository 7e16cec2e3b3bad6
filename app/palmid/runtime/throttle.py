"""Limits on keys that are not admin keys: a rate, and a pause after a long run of failures."""

import threading
import time
from collections.abc import Sequence

from palmid.errors import RefusalError
from palmid.runtime.access import Caller
from palmid.storage import failures
from palmid.storage.database import Database

BURST_SECONDS = 2


class RateLimit:
    """A token bucket for each key, kept as the time when it will be full again. For one thread."""

    def __init__(self, per_second: float) -> None:
        self._interval = 1 / per_second
        self._full_at: dict[str, float] = {}

    def admit(self, caller: Caller) -> None:
        if caller.may("admin"):
            return
        now = time.monotonic()
        full_at = max(self._full_at.get(caller.name, now), now)
        if (wait := full_at - now - BURST_SECONDS) > 0:
            raise RefusalError(
                "rate_limited", "This key is sending too fast. Wait and retry.", retry_after=wait
            )
        self._full_at[caller.name] = full_at + self._interval


class FailureRuns:
    """Counts failed attempts in a row, by key and by subject, and paces the keys that continue a long run.

    Counts are shared through the database at each `sync`. Each key is paced on its own, so that a stolen
    reader working on one subject cannot use up that subject's turns at another door.
    """

    def __init__(self, database: Database, limit: int, pause: float) -> None:
        self._database, self._limit, self._pause = database, limit, pause
        self._lock = threading.Lock()
        self._lengths: dict[str, int] = {}
        self._unsaved: list[tuple[str, bool]] = []
        self._next_turn: dict[str, float] = {}

    def admit(self, caller: Caller, subject_id: str | None) -> None:
        with self._lock:
            if any(self._lengths.get(run, 0) >= self._limit for run in _runs(caller, subject_id)):
                now = time.monotonic()
                if (wait := self._next_turn.get(caller.name, now) - now) > 0:
                    detail = "Too many attempts in a row have failed. Wait and retry."
                    raise RefusalError("slowed_down", detail, retry_after=wait)
                self._next_turn[caller.name] = now + self._pause

    def record(self, caller: Caller, subject_id: str | None, *, matched: bool) -> None:
        with self._lock:
            attempts = [
                (run, matched) for run in _runs(caller, subject_id) if not matched or self._lengths.get(run)
            ]
            self._unsaved += attempts
            self._lengths |= _extended(self._lengths, attempts)

    def sync(self) -> None:
        with self._lock:
            attempts, self._unsaved = self._unsaved, []
        with self._database.write() if attempts else self._database.connect() as connection:
            lengths = failures.lengths(connection)
            changed = _extended(lengths, attempts)
            if changed:
                failures.set_lengths(connection, changed)
        with self._lock:
            lengths |= changed
            self._lengths = lengths | _extended(lengths, self._unsaved)


def _runs(caller: Caller, subject_id: str | None) -> list[str]:
    """The runs that an attempt belongs to. Only a verification has a subject."""
    if caller.may("admin"):
        return []
    return [f"key/{caller.name}", *([f"subject/{subject_id}"] if subject_id else [])]


def _extended(lengths: dict[str, int], attempts: Sequence[tuple[str, bool]]) -> dict[str, int]:
    """The new length of each run that has an attempt."""
    changed: dict[str, int] = {}
    for run, matched in attempts:
        changed[run] = 0 if matched else changed.get(run, lengths.get(run, 0)) + 1
    return changed
