"""Admission in two steps, so that no search of the gallery holds up other writers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from palmid.errors import RefusalError
from palmid.matching.probe import Probe
from palmid.recognition.admission import DuplicatePalmError, PalmMismatchError, ReaderPatternError
from palmid.recognition.duplicates import DuplicateSearch, Twin
from palmid.recognition.enrolment import Placement, place
from palmid.runtime.replica import Snapshot
from palmid.runtime.templates import to_samples
from palmid.services.captures import reader_pattern
from palmid.services.context import Context
from palmid.storage import samples, standings, state
from palmid.storage.database import Connection
from palmid.storage.records import Place, Standing


class Admission:
    """Where some images go. Making one decides it, or refuses them, with no lock; `confirm` comes under it.

    `stored` is where each of the subject's images is, by digest.
    """

    def __init__(
        self,
        context: Context,
        subject_id: str,
        probes: Sequence[Probe],
        stored: Mapping[bytes, Place],
        *,
        new_palm: bool,
        force: bool,
    ) -> None:
        self._context, self._subject_id, self._probes = context, subject_id, probes
        self._new_palm, self._force = new_palm, force
        with self._refusing():
            self._start(stored)

    def confirm(self, connection: Connection, stored: Mapping[bytes, Place]) -> Placement:
        """Take in all that has been committed since, so that of two racing enrolments one sees the other."""
        replica, revision = self._context.service.replica, self._searched.revision
        with self._refusing():
            if not state.descends_from(connection, self._searched):  # A restore, or a failover.
                self._start(stored)
                return self.placement
            arrived = [one for rows in samples.added_since(connection, revision) for one in to_samples(rows)]
            twins = self._search.twins(arrived, set(samples.removed_since(connection, revision)))
            if stored != self._stored or self._own != {each.sample_id for each in stored.values()}:
                self._decide(replica.current(), stored, twins)
            elif self.placement.new:
                self._refuse_twins(twins)
            return self.placement

    def _start(self, stored: Mapping[bytes, Place]) -> None:
        self._searched = snapshot = self._context.service.replica.current()
        self._search = DuplicateSearch(snapshot.recognizer, self._subject_id, self._probes)
        self._decide(snapshot, stored, self._search.twins())

    def _decide(self, snapshot: Snapshot, stored: Mapping[bytes, Place], twins: Iterator[Twin]) -> None:
        recognizer, held = snapshot.recognizer, {each: where.palm_id for each, where in stored.items()}
        self._stored, self._own = stored, {one.id for one in recognizer.gallery.of_subject(self._subject_id)}
        self.placement = place(
            recognizer,
            self._subject_id,
            self._probes,
            held,
            twins,
            new_palm=self._new_palm,
            force=self._force,
        )
        if self._force and self.placement.new:
            self._refuse_twins(twins)

    def _refuse_twins(self, twins: Iterable[Twin]) -> None:
        """A forced twin would shut out its owner, so it must be somebody whom this key may change."""
        if not self._force or self._context.caller.groups:
            for twin in twins:
                if not (self._force and self._sees(twin.subject_id)):
                    raise DuplicatePalmError(twin.image, twin.subject_id)

    def _sees(self, subject_id: str) -> bool:
        with self._context.database.connect() as connection:
            standing = standings.of(connection, [subject_id]).get(subject_id, Standing())
        return self._context.caller.sees(standing.groups)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        service, caller = self._context.service, self._context.caller
        try:
            yield
        except PalmMismatchError as error:
            if error.image is None:  # A failed verification in all but name.
                service.failures.record(caller, self._subject_id, matched=False)
            raise RefusalError("palm_mismatch", error.detail, image=error.image) from None
        except ReaderPatternError as error:
            service.marked_captures[caller.name, "refused"] += 1
            if error.claimed:
                service.failures.record(caller, self._subject_id, matched=False)
            raise reader_pattern(error.image) from None
        except DuplicatePalmError as error:
            known = caller.may("read") and self._sees(error.subject_id)
            owner = f"the subject '{error.subject_id}'" if known else "another subject"
            admin = "an admin without groups" if self._force else "an admin"
            raise RefusalError(
                "duplicate_palm",
                f"This palm is already enrolled for {owner}. "
                f"If that is a mistake, {admin} can send force=true.",
                image=error.image,
                subject_id=error.subject_id if known else None,
            ) from None
