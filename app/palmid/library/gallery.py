"""The one interface. Each method names its use case and its route, for the transport to choose from."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from palmid.errors import RefusalError
from palmid.files.archive import Archive
from palmid.library.archives import Progress, save_export, send_parts
from palmid.library.images import Image, Images, as_file, as_files
from palmid.library.transport import Call, Transport, checked, given
from palmid.schemas.audit import AuditFilter, AuditPage, AuditQuery, EventPage, EventQuery
from palmid.schemas.comparison import CompareRequest, Comparison
from palmid.schemas.fields import Kind
from palmid.schemas.keys import Identity, KeyPage, KeyRequest, NewKey
from palmid.schemas.paging import MAX_LIMIT, Page, PageQuery, RowQuery
from palmid.schemas.recognition import (
    Identification,
    IdentifyRequest,
    Inspection,
    InspectRequest,
    Verification,
    VerifyRequest,
)
from palmid.schemas.subjects import (
    Duplicate,
    DuplicatePage,
    DuplicateQuery,
    EnrollRequest,
    Enrolment,
    SubjectChange,
    SubjectPage,
    SubjectQuery,
)
from palmid.schemas.training import JobPage, RecipeFields, ServingModel
from palmid.schemas.transfer import ExportQuery, ImportReport, ImportRequest
from palmid.storage.records import AuditEntry, Hand, Job, Key, Scope, Subject

Item = TypeVar("Item")
When = date | str  # A datetime needs its zone. A date stands for that whole day in UTC.

POLL_SECONDS = 0.25


class Gallery:
    """What `palmid.open` and `palmid.connect` return. Threads may share one."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    # Palms

    def enroll(
        self,
        subject_id: str,
        images: Images,
        *,
        hand: Hand | None = None,
        metadata: dict[str, Any] | None = None,
        groups: Sequence[str] | None = None,
        valid_until: When | None = None,
        kind: Kind = "auto",
        new_palm: bool = False,
        force: bool = False,
        unless_erased: bool = False,
    ) -> Enrolment:
        """Enrol captures of one palm: all of them, or none. An image that is already stored adds nothing."""
        options = given(hand=hand, metadata=metadata, kind=kind, new_palm=new_palm, force=force)
        options |= given(groups=groups, valid_until=valid_until, unless_erased=unless_erased)
        request = checked(EnrollRequest, subject_id=subject_id, images=as_files(images), **options)
        return self._transport.ask(Call.of("enrolment.enrol", "POST /enroll", request), Enrolment)

    def identify(
        self, image: Images, *, top_k: int | None = None, per_subspace: bool = False, kind: Kind = "auto"
    ) -> Identification:
        """Say whose palm this is, from one image or from several frames of one presentation."""
        options = given(top_k=top_k, per_subspace=per_subspace, kind=kind)
        request = checked(IdentifyRequest, **_frames(image), **options)
        return self._transport.ask(Call.of("search.identify", "POST /identify", request), Identification)

    def verify(self, subject_id: str, image: Images, *, kind: Kind = "auto") -> Verification:
        """Say whether this palm is the subject's, from one image or from several frames."""
        request = checked(VerifyRequest, subject_id=subject_id, **_frames(image), kind=kind)
        return self._transport.ask(Call.of("search.verify", "POST /verify", request), Verification)

    def compare(self, image: Image, other: Image, *, kind: Kind = "auto") -> Comparison:
        """Say whether two pictures show the same palm, at this site's threshold. Nothing is stored."""
        request = checked(CompareRequest, image=as_file(image), other=as_file(other, 1), kind=kind)
        return self._transport.ask(Call.of("comparison.compare", "POST /compare", request), Comparison)

    def inspect(self, image: Image, *, kind: Kind = "auto") -> Inspection:
        """Find the palm in a picture, and judge it as enrolment and search do. Nothing is stored."""
        request = checked(InspectRequest, image=as_file(image), kind=kind)
        return self._transport.ask(Call.of("inspection.inspect", "POST /inspect", request), Inspection)

    # Subjects

    def subjects(self, query: str = "") -> Iterator[Subject]:
        """Every subject with `query` in their id or in a value of their metadata, in the order of ids."""
        return self._items("subjects.page", "GET /subjects", SubjectQuery, SubjectPage, query=query)

    def subject(self, subject_id: str) -> Subject:
        call = Call.of("subjects.read", "GET /subjects/{subject_id}", subject_id=subject_id)
        return self._transport.ask(call, Subject)

    def update_subject(self, subject_id: str, /, **changes: Any) -> Subject:
        """Change the fields given, which are those of `PATCH /subjects/{subject_id}`."""
        change = checked(SubjectChange, **changes)
        call = Call.of("subjects.update", "PATCH /subjects/{subject_id}", change, subject_id=subject_id)
        return self._transport.ask(call, Subject)

    def duplicates(self) -> Iterator[Duplicate]:
        """The pairs of subjects whose palms match each other. Each stored image costs a search."""
        return self._items("duplicates.page", "GET /duplicates", DuplicateQuery, DuplicatePage)

    def delete_subject(self, subject_id: str) -> None:
        """Erase a subject's images, templates and metadata."""
        self._transport.tell(
            Call.of("subjects.erase", "DELETE /subjects/{subject_id}", subject_id=subject_id)
        )

    def delete_sample(self, subject_id: str, sample_id: int) -> None:
        """Erase one sample. A palm goes with its last sample, and a subject with their last palm."""
        route = "DELETE /subjects/{subject_id}/samples/{sample_id}"
        self._transport.tell(
            Call.of("subjects.erase_sample", route, subject_id=subject_id, sample_id=sample_id)
        )

    def sample_image(self, subject_id: str, sample_id: int) -> bytes:
        """A sample's ROI, as a PNG. The audit log records it."""
        route = "GET /subjects/{subject_id}/samples/{sample_id}/image"
        call = Call.of("subjects.image", route, subject_id=subject_id, sample_id=sample_id)
        return b"".join(self._transport.download(call))

    # Training

    def train(self, /, **recipe: Any) -> Job:
        """Train a model now, and wait until it serves. The recipe has the fields of `POST /train`."""
        return self.wait(self.start_training(**recipe))

    def start_training(self, /, **recipe: Any) -> Job:
        """Queue a job, and return at once."""
        call = Call.of("training.check_and_request", "POST /train", checked(RecipeFields, **recipe))
        return self._transport.ask(call, Job)

    def wait(self, job: Job, progress: Callable[[float], object] = lambda _: None) -> Job:
        """Follow a job until it has succeeded. `progress` is told how far it is, from 0 to 1."""
        while job.status in ("queued", "running"):
            time.sleep(POLL_SECONDS)
            job = self.job(job.id)
            progress(job.progress)
        if job.status != "succeeded":
            raise RefusalError("training_failed", f"Training failed: {job.error}")
        return job

    def job(self, job_id: int) -> Job:
        return self._transport.ask(Call.of("training.read_job", "GET /jobs/{job_id}", job_id=job_id), Job)

    def jobs(self) -> Iterator[Job]:
        """Training jobs, newest first."""
        return self._items("training.list_jobs", "GET /jobs", RowQuery, JobPage)

    def model(self) -> ServingModel:
        return self._transport.ask(Call.of("training.read_model", "GET /model"), ServingModel)

    # Administration

    def whoami(self) -> Identity:
        return self._transport.ask(Call.of("keys.whoami", "GET /whoami"), Identity)

    def create_key(
        self,
        name: str,
        scopes: Sequence[Scope],
        *,
        groups: Sequence[str] = (),
        expires_at: When | None = None,
    ) -> NewKey:
        """Make a key for a device. Its secret, `key`, is shown only now."""
        request = checked(KeyRequest, name=name, scopes=scopes, groups=groups, expires_at=expires_at)
        return self._transport.ask(Call.of("keys.create", "POST /keys", request), NewKey)

    def keys(self) -> Iterator[Key]:
        return self._items("keys.page", "GET /keys", RowQuery, KeyPage)

    def revoke_key(self, key_id: int) -> None:
        self._transport.tell(Call.of("keys.revoke", "DELETE /keys/{key_id}", key_id=key_id))

    def audit(self, **filters: Any) -> Iterator[AuditEntry]:
        """Who did what, newest first. The filters are those of `GET /audit`."""
        return self._items("audit.page", "GET /audit", AuditQuery, AuditPage, **filters)

    def audit_csv(self, **filters: Any) -> Iterator[bytes]:
        """The same entries as pieces of a CSV file that is safe in a spreadsheet."""
        _require_known(filters, AuditFilter)
        query = checked(AuditQuery, format="csv", **given(**filters))
        return self._transport.download(Call.of("audit.as_csv", "GET /audit", query))

    def events(self, cursor: str | None = None, *, limit: int = MAX_LIMIT) -> EventPage:
        """The entries after `cursor`, oldest first. Ask again with the answer's `next` for what is new."""
        query = checked(EventQuery, limit=limit, **given(cursor=cursor))
        return self._transport.ask(Call.of("audit.events", "GET /events", query), EventPage)

    def export(
        self,
        file: str | PathLike[str],
        progress: Callable[[int], object] = lambda _: None,
        *,
        subject_id: str | None = None,
    ) -> int:
        """Save every subject, or one, in a zip. Return their number. `progress` is told the bytes so far."""
        query = checked(ExportQuery, **given(subject_id=subject_id))
        chunks = self._transport.download(Call.of("export.export", "GET /export", query))
        return save_export(chunks, Path(file), progress)

    def import_archive(
        self, file: str | PathLike[str], progress: Progress = lambda _: None, *, undo_erasures: bool = False
    ) -> ImportReport:
        """Add an export's subjects, once all of it has been read. `progress` is told how far, from 0 to 1."""

        def send(part: bytes, **options: bool) -> ImportReport:
            request = checked(ImportRequest, archive=part, undo_erasures=undo_erasures, **options)
            return self._transport.ask(Call.of("importing.load", "POST /import", request), ImportReport)

        with Archive(Path(file)) as archive:
            archive.check()
            known = send_parts(archive, send, lambda done: progress(done / 4), check_only=True).subjects
            query = checked(SubjectQuery, limit=1)
            present = self._transport.ask(Call.of("subjects.page", "GET /subjects", query), SubjectPage).total
            # A restore takes the archive's word that its palms are distinct. A merge with others cannot.
            restore = known == present and "admin" in self.whoami().scopes
            report = send_parts(archive, send, lambda done: progress((1 + 3 * done) / 4), force=restore)
        if restore and report.subjects:
            report.training_job = self.start_training(**archive.manifest.recipe).id
        return report

    def _items(
        self, use_case: str, route: str, form: type[PageQuery], page: type[Page[Item]], **filters: Any
    ) -> Iterator[Item]:
        """Every item of a paged list, fetched as it is needed."""
        _require_known(filters, form)
        cursor = None
        while True:
            query = checked(form, limit=MAX_LIMIT, **given(cursor=cursor, **filters))
            found = self._transport.ask(Call.of(use_case, route, query), page)
            yield from found.items
            if (cursor := found.next) is None:
                return


def _require_known(filters: Iterable[str], form: type[BaseModel]) -> None:
    """A misspelt filter must not select everything."""
    if unknown := set(filters) - (form.model_fields.keys() - {"cursor", "limit", "format"}):
        raise RefusalError("invalid_request", f"{min(unknown)}: there is no such filter.")


def _frames(images: Images) -> dict[str, object]:
    files = as_files(images)
    return {"image": files[0]} if len(files) == 1 else {"images": files}
