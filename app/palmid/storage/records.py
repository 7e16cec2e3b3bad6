"""What queries return. The pydantic records are also the API's replies, so they describe their fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

Hand = Literal["left", "right"]
Scope = Literal["identify", "explain", "enroll", "read", "manage", "events", "monitor", "admin"]
Bar = Literal["suspended", "expired", "not_in_group"]
Action = Literal[
    "enroll",
    "identify",
    "verify",
    "read_subject",
    "list_subjects",
    "find_duplicates",
    "update_subject",
    "rename_subject",
    "delete_subject",
    "delete_sample",
    "read_image",
    "export",
    "backup",
    "restore",
    "encrypt",
    "train",
    "create_key",
    "revoke_key",
]


@dataclass(frozen=True)
class State:
    """The one row that tells a replica whether it is up to date."""

    revision: int  # Rises with each change to the gallery, the keys or the model.
    stamp: int  # Random, for each revision: after a failover or a restore, the numbers come round again.
    gallery_revision: int
    keys_revision: int
    model_version: int | None
    subjects: int
    recipe: dict[str, Any]  # The last one that was asked for and trained successfully.
    changed_at: datetime | None
    stale_since: datetime | None  # Since when the model has lagged behind the gallery.


class TemplateRow(NamedTuple):
    sample_id: int
    palm_id: int
    subject_id: str
    hand: str | None
    version: int
    template: bytes


class NewSample(NamedTuple):
    digest: bytes
    png: bytes
    template_version: int
    template: bytes
    mark: bytes | None = None  # An imported sample brings these along.
    created_at: datetime | None = None


class Place(NamedTuple):
    palm_id: int
    sample_id: int


class Standing(NamedTuple):
    """Where and until when a subject may enter."""

    groups: tuple[str, ...] = ()  # Sorted.
    suspended: bool = False
    valid_until: datetime | None = None


class NewSubject(NamedTuple):
    subject_id: str
    metadata: dict[str, Any]
    standing: Standing = Standing()
    created_at: datetime | None = None
    last_seen: datetime | None = None


class NewPalm(NamedTuple):
    """Samples for a subject: a palm of their own, unless they join the one with this `id`."""

    subject_id: str
    samples: Sequence[NewSample]
    hand: str | None = None
    id: int | None = None


class StoredModel(NamedTuple):
    created_at: datetime
    data: bytes


class Event(NamedTuple):
    """An audit entry that is yet to be written."""

    at: datetime
    actor: str
    action: Action
    subject_id: str | None = None
    outcome: str = "ok"
    detail: str | None = None
    request_id: str | None = None
    revision: int | None = None  # For one that waits: when `subject_id` was the subject's id.
    groups: tuple[str, ...] = ()  # Of the key.


class Record(BaseModel, frozen=True, from_attributes=True):
    pass


class Sample(Record, frozen=True):
    id: int
    created_at: datetime


class Palm(Record, frozen=True):
    id: int
    hand: Hand | None
    samples: list[Sample]


class Subject(Record, frozen=True):
    subject_id: str = Field(examples=["alice"])
    metadata: dict[str, Any] = Field(examples=[{"team": "night shift"}])
    groups: list[str] = Field(examples=[["north"]])
    suspended: bool
    valid_until: datetime | None = Field(description="After this, the subject is a `no_match`.")
    last_seen: datetime | None = Field(description="The last match.")
    created_at: datetime
    palms: list[Palm]

    @property
    def sample_ids(self) -> list[int]:
        return [sample.id for palm in self.palms for sample in palm.samples]

    @property
    def standing(self) -> Standing:
        return Standing(tuple(self.groups), self.suspended, self.valid_until)


class Job(Record, frozen=True):
    id: int
    status: Literal["queued", "running", "succeeded", "failed"]
    automatic: bool = Field(description="Started by a change to the gallery, not by `POST /train`.")
    recipe: dict[str, Any] = Field(description="As sent to `POST /train`.", examples=[{"method": "rss"}])
    progress: float = Field(description="From 0 to 1.")
    error: str | None
    attempts: int = Field(description="More than 1 when the job was resumed after a crash.")
    model_version: int | None = Field(description="The model it made. An empty gallery makes none.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class Key(Record, frozen=True):
    id: int
    name: str = Field(examples=["front door"])
    scopes: list[Scope]
    groups: list[str] = Field(description="The key knows only their members. With none, it knows everybody.")
    expires_at: datetime | None
    created_at: datetime


class AuditEntry(Record, frozen=True):
    id: int
    at: datetime
    actor: str = Field(description="The name of the key.", examples=["front door"])
    action: Action
    subject_id: str | None
    outcome: str = Field(description="`ok`, a decision, or the code of a refusal.", examples=["match"])
    detail: str | None = Field(
        description="The key, job, samples or fields concerned, or why nobody was named."
    )
    request_id: str | None
