"""Limits on keys that are not admin keys: a rate, and a pause after a long run of failures."""

import math
import threading
import time
from collections.abc import Mapping
from typing import NamedTuple

from palmid.errors import RefusalError
from palmid.runtime.access import Caller
from palmid.sharing import Shared
from palmid.storage import failures
from palmid.storage.database import Database

BURST_SECONDS = 2
LONGEST_HOLD_SECONDS = 4  # Under the time that HTTP clients commonly wait for an answer.


class RateLimit:
    """A token bucket for each key, kept as the time when it will be full again."""

    def __init__(self, per_second: float) -> None:
        self._interval = 1 / per_second
        self._full_at = Shared[dict[str, float]]({})

    def admit(self, caller: Caller) -> None:
        if caller.may("admin"):
            return
        with self._full_at as times:
            now = _drop_past(times)
            full_at = times.get(caller.name, now)
            if (wait := full_at - now - BURST_SECONDS) > 0:
                raise RefusalError(
                    "rate_limited", "This key is sending too fast. Wait and retry.", retry_after=wait
                )
            times[caller.name] = full_at + self._interval


def _drop_past(times: dict[str, float]) -> float:
    """Return the present."""
    now = time.monotonic()
    for name in [name for name, moment in times.items() if moment <= now]:
        del times[name]
    return now


class Unsaved(NamedTuple):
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
        # From the newest to the oldest. A run's length is what `_recent` makes of that in `_lengths`.
        self._recent = Shared[dict[str, Unsaved]]({})
        self._saving: dict[str, Unsaved] = {}  # Counted in `_lengths`. Only one worker syncs.
        self._lengths = Shared[dict[str, int]]({})
        self._next_turn = Shared[dict[str, float]]({})
        self._syncing = threading.Lock()

    def admit(self, caller: Caller, subject_id: str | None) -> None:
        if not (runs := _runs(caller, subject_id)):
            return
        with self._recent as recent:
            if max(self._length(run, recent) for run in runs) < self._limit:
                return
        with self._next_turn as turns:
            now = _drop_past(turns)
            turn = turns.get(caller.name, now)
            if (wait := turn - now - min(2 * self._pause, LONGEST_HOLD_SECONDS)) > 0:
                detail = "Too many attempts in a row have failed. Wait and retry."
                raise RefusalError("slowed_down", detail, retry_after=wait)
            turns[caller.name] = turn + self._pause

    def hold(self, caller: Caller) -> float:
        """The seconds until the turn that the key has borrowed."""
        return max(self._next_turn.read().get(caller.name, -math.inf) - self._pause - time.monotonic(), 0)

    def record(self, caller: Caller, subject_id: str | None, *, matched: bool) -> None:
        if runs := _runs(caller, subject_id):
            attempt = Unsaved(matched, int(not matched), time.monotonic())
            with self._recent as recent:
                attempts = {run: attempt for run in runs if not matched or self._length(run, recent)}
                recent |= _joined(recent, attempts)

    def sync(self) -> None:
        """While the database refuses writes, this replica's counts wait, and go on pacing its keys."""
        with self._syncing:
            with self._recent as recent, self._lengths as lengths:
                lengths |= _extended(lengths, recent)
                unsaved = self._saving | _joined(self._saving, recent)
                recent.clear()
            oldest = time.monotonic() - failures.FORGOTTEN_AFTER.total_seconds()
            self._saving = {run: seen for run, seen in unsaved.items() if seen.at > oldest}
            try:
                if self._saving:
                    with self._database.write() as connection:
                        stored = failures.lengths(connection)
                        failures.set_lengths(connection, _extended(stored, self._saving))
                    self._saving = {}
            finally:
                self._refresh()

    def _length(self, run: str, recent: Mapping[str, Unsaved]) -> int:
        return _extended(self._lengths.read(), {run: recent.get(run, Unsaved())})[run]

    def _refresh(self) -> None:
        with self._database.connect() as connection:
            stored = failures.lengths(connection)
        with self._recent, self._lengths as lengths:  # Whoever reads the lengths holds the first.
            lengths.clear()
            lengths |= stored | _extended(stored, self._saving)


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
