"""Limits on keys that are not admin keys: a rate, and a pause after a long run of failures."""

import math
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass

from palmid.errors import RefusalError
from palmid.runtime.access import Caller
from palmid.storage import failures
from palmid.storage.database import Database

BURST_SECONDS = 2
LONGEST_HOLD_SECONDS = 4  # Under the time that HTTP clients commonly wait for an answer.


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


@dataclass(frozen=True)
class Unsaved:
    """What this replica has seen of a run, and the database has not."""

    ended: bool = False  # By a match, so the stored length no longer counts.
    failures: int = 0
    at: float = 0.0  # Of the last attempt, by the monotonic clock.

    def then(self, later: "Unsaved") -> "Unsaved":
        return later if later.ended else Unsaved(self.ended, self.failures + later.failures, later.at)


class FailureRuns:
    """Counts failed attempts in a row, by key and by subject, and paces the keys that continue a long run.

    Counts are shared through the database at each `sync`. Each key is paced on its own, so that a stolen
    reader working on one subject cannot use up that subject's turns at another door.

    An attempt may borrow a turn that is nearly due. If it fails, its answer is held until that turn, so
    whoever is next in a queue finds one to borrow again, and no more guesses are judged for that.
    """

    def __init__(self, database: Database, limit: int, pause: float) -> None:
        self._database, self._limit, self._pause = database, limit, pause
        self._lock, self._syncing = threading.Lock(), threading.Lock()
        self._lengths: dict[str, int] = {}
        self._unsaved: dict[str, Unsaved] = {}
        self._next_turn: dict[str, float] = {}

    def admit(self, caller: Caller, subject_id: str | None) -> None:
        with self._lock:
            if any(self._lengths.get(run, 0) >= self._limit for run in _runs(caller, subject_id)):
                now = time.monotonic()
                turn = max(self._next_turn.get(caller.name, now), now)
                if (wait := turn - now - min(2 * self._pause, LONGEST_HOLD_SECONDS)) > 0:
                    detail = "Too many attempts in a row have failed. Wait and retry."
                    raise RefusalError("slowed_down", detail, retry_after=wait)
                self._next_turn[caller.name] = turn + self._pause

    def hold(self, caller: Caller) -> float:
        """The seconds until the turn that the key has borrowed."""
        return max(self._next_turn.get(caller.name, -math.inf) - self._pause - time.monotonic(), 0)

    def record(self, caller: Caller, subject_id: str | None, *, matched: bool) -> None:
        attempt = Unsaved(matched, int(not matched), time.monotonic())
        with self._lock:
            attempts = {
                run: attempt for run in _runs(caller, subject_id) if not matched or self._lengths.get(run)
            }
            self._unsaved |= _joined(self._unsaved, attempts)
            self._lengths |= _extended(self._lengths, attempts)

    def sync(self) -> None:
        """While the database refuses writes, this replica's counts wait, and go on pacing its keys."""
        with self._syncing:
            with self._lock:
                oldest = time.monotonic() - failures.FORGOTTEN_AFTER.total_seconds()
                attempts = {run: seen for run, seen in self._unsaved.items() if seen.at > oldest}
                self._unsaved = {}
            try:
                if attempts:
                    with self._database.write() as connection:
                        failures.set_lengths(connection, _extended(failures.lengths(connection), attempts))
                    attempts = {}
            finally:
                with self._lock:
                    self._unsaved = attempts | _joined(attempts, self._unsaved)
                self._refresh()

    def _refresh(self) -> None:
        with self._database.connect() as connection:
            lengths = failures.lengths(connection)
        with self._lock:
            self._lengths = lengths | _extended(lengths, self._unsaved)


def _runs(caller: Caller, subject_id: str | None) -> list[str]:
    """The runs that an attempt belongs to. Only a verification has a subject."""
    if caller.may("admin"):
        return []
    return [f"key/{caller.name}", *([f"subject/{subject_id}"] if subject_id else [])]


def _joined(earlier: Mapping[str, Unsaved], later: Mapping[str, Unsaved]) -> dict[str, Unsaved]:
    return {run: earlier.get(run, Unsaved()).then(seen) for run, seen in later.items()}


def _extended(lengths: Mapping[str, int], attempts: Mapping[str, Unsaved]) -> dict[str, int]:
    """The new length of each run that has an attempt."""
    return {run: seen.failures + (0 if seen.ended else lengths.get(run, 0)) for run, seen in attempts.items()}
