"""This process's copy of the gallery, the model and the keys, kept in step with the database."""

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime

from palmid.recognition.decision import Policy
from palmid.recognition.gallery import Entries, Gallery, Sample
from palmid.recognition.model import Model
from palmid.recognition.recognizer import Recognizer
from palmid.runtime import cache, key_pages
from palmid.runtime.access import ADMIN_NAME, Caller, digest
from palmid.runtime.cache import Cache
from palmid.runtime.templates import to_samples
from palmid.settings import Settings
from palmid.storage import api_keys, lookups, models, samples, standings, state
from palmid.storage.database import Connection, Database
from palmid.storage.records import Standing, State

log = logging.getLogger(__name__)

GONE = Standing(suspended=True)  # Erased or renamed while a search was under way.


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The database as it stood at one revision. A request works on one snapshot from start to end."""

    recognizer: Recognizer
    callers: Mapping[bytes, Caller]  # By the digest of their key.
    standings: Cache[str, Standing]
    revision: int = -1
    stamp: int | None = None  # None while it is between two revisions.
    subjects: int = 0
    model_version: int | None = None
    model_created_at: datetime | None = None

    @property
    def unusable_model(self) -> int | None:
        """The version of the stored model, if it is damaged or of another release."""
        return self.model_version if self.recognizer.model is None else None


class Replica:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._policy = Policy(fpir=settings.fpir, fmr=settings.fmr)
        self._lock = threading.Lock()
        self._configured: dict[bytes, Caller] = {}
        if settings.admin_key:
            self._configured[digest(settings.admin_key.get_secret_value())] = Caller(ADMIN_NAME, ("admin",))
        self._followed: State | None = None  # Nothing in the snapshot is newer than this.
        self.last_seen = self._blank()  # Perhaps out of date: decide nothing by it.

    def current(self) -> Snapshot:
        """A snapshot with every write that any replica has acknowledged. Usually one tiny query."""
        stamp = lookups.stamp(self._database)
        if (snapshot := self.last_seen).stamp == stamp:
            return snapshot
        with self._lock, self._database.read() as connection:
            self._catch_up(connection)
            return self.last_seen

    def _blank(self, entries: Iterable[Entries] = (), size: int = 0) -> Snapshot:
        def followed() -> int | None:
            return self.last_seen.stamp

        gallery = Gallery(Cache(self._database, _read_samples, followed), entries, size)
        recognizer = Recognizer(gallery, policy=self._policy)
        return Snapshot(recognizer, self._configured, Cache(self._database, _read_standings, followed))

    def _catch_up(self, connection: Connection) -> None:
        target = state.read(connection)
        if target.stamp == self.last_seen.stamp:
            return
        if self._followed and not state.descends_from(connection, self._followed):
            log.warning("The database's history has changed, as after a failover or a restore. Reloading.")
            self.last_seen = self._blank()
        self._followed = target
        self.last_seen = snapshot = replace(self.last_seen, stamp=None)
        loaded = snapshot.revision
        if snapshot.revision < 0 and (size := samples.count(connection)) > cache.LIMIT:
            # The caches cannot hold so many, so only their keys are read.
            snapshot, loaded = self._blank(key_pages.load(connection), size), target.revision
        else:
            for subject_id, standing in standings.changed_since(connection, snapshot.revision):
                snapshot.standings.change({subject_id: standing})
        if target.keys_revision > snapshot.revision:
            stored = api_keys.by_digest(connection).items()
            callers = {digest: Caller.of(key) for digest, key in stored}
            snapshot = replace(snapshot, callers=callers | self._configured)
        if target.model_version != snapshot.model_version:
            # On a thread of its own, or malloc would keep this peak for each request's thread in turn.
            with ThreadPoolExecutor(1) as loader:
                snapshot = loader.submit(_with_model, snapshot, connection, target).result()
        if target.gallery_revision > loaded:
            for recognizer in _changes(snapshot, connection):
                # Views share a store, so if the connection drops now, the next try must start from this one.
                self.last_seen = snapshot = replace(snapshot, recognizer=recognizer)
        self.last_seen = replace(
            snapshot, revision=target.revision, stamp=target.stamp, subjects=target.subjects
        )


def _read_samples(database: Database, ids: list[int]) -> dict[int, Sample]:
    return {sample.id: sample for sample in to_samples(lookups.templates(database, ids))}


def _read_standings(database: Database, ids: list[str]) -> dict[str, Standing]:
    with database.connect() as connection:
        return dict.fromkeys(ids, GONE) | standings.of(connection, ids)


def _with_model(snapshot: Snapshot, connection: Connection, target: State) -> Snapshot:
    model = created_at = None
    if stored := models.read(connection):
        try:
            model, created_at = Model.from_bytes(stored.data), stored.created_at
        except ValueError as error:
            log.warning("The stored model cannot be used and will be retrained: %s", error)
    recognizer = snapshot.recognizer.with_model(model)
    return replace(
        snapshot, recognizer=recognizer, model_version=target.model_version, model_created_at=created_at
    )


def _changes(snapshot: Snapshot, connection: Connection) -> Iterator[Recognizer]:
    """Apply what has happened since the snapshot, a batch at a time. Applying one twice does no harm."""
    recognizer = snapshot.recognizer
    if len(recognizer.gallery) and (removed := samples.removed_since(connection, snapshot.revision)):
        yield (recognizer := recognizer.changed(removed=removed))
    for rows in samples.added_since(connection, snapshot.revision):
        yield (recognizer := recognizer.changed(added=to_samples(rows)))
