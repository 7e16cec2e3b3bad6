"""Bodies and replies. Subjects, jobs, keys and audit entries are answered as `storage.records` has them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from palmid.api.fields import AnyCase, HandLabel, Image, Metadata, Name, SubjectId
from palmid.api.paging import Page
from palmid.capture import Kind, Quality
from palmid.services.enrolment import MAX_SAMPLES
from palmid.services.search import Decision
from palmid.storage.records import AuditEntry, Job, Key, Scope, Subject

SCORE = (
    "How alike two palms are: higher is more alike, and 1 is the most. Strangers stay under about 0.2."
    " It is not a probability. The server has already compared it with the threshold."
)
THRESHOLD = "The score that a match needs. It follows from the site's target rate of strangers accepted."


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Upload(Body):
    """A body with images, which may come as a form as well as JSON."""

    kind: Annotated[Kind, AnyCase] = Field(
        default="auto", description="A cropped palm (`roi`), a whole `hand`, or `auto` to tell them apart."
    )


class InspectRequest(Upload):
    image: Image


class VerifyRequest(InspectRequest):
    subject_id: SubjectId


class IdentifyRequest(InspectRequest):
    top_k: int = Field(default=5, ge=1, le=20, description="The most candidates to list.")
    per_subspace: bool = Field(default=False, description="Add each subspace's ballot.")


class EnrollRequest(Upload):
    subject_id: SubjectId
    images: list[Image] = Field(min_length=1, max_length=MAX_SAMPLES, description="Captures of one palm.")
    hand: HandLabel | None = Field(default=None, description="A label for a new palm. Matching ignores it.")
    metadata: Metadata | None = None
    new_palm: bool = Field(default=False, description="This is the subject's other hand. Needs `manage`.")
    force: bool = Field(
        default=False,
        description="Enrol in spite of any mistaken 409 but `palm_full`. If the 409 was right, this merges"
        " two people or enrols one twice. Needs `admin`.",
    )


class SubjectChange(Body):
    metadata: Metadata


class KeyRequest(Body):
    name: Name = Field(description="The audit log knows the key by this.", examples=["front door"])
    scopes: list[Scope] = Field(min_length=1, max_length=20, examples=[["identify"]])


class Enrolment(BaseModel, from_attributes=True):
    subject_id: str = Field(examples=["alice"])
    palm_id: int
    sample_ids: list[int] = Field(description="One for each image sent, in order.", examples=[[1, 2, 3]])
    added: int = Field(description="How many of the images were not stored already.", examples=[3])


class Candidate(BaseModel, from_attributes=True):
    subject_id: str
    hand: str | None = Field(default=None, description="The label of the subject's closest palm.")
    score: float | None = Field(default=None, description=SCORE)
    votes: int = Field(
        description="The number of subspaces whose nearest sample is this subject's."
        " A vote always has a winner, even for a stranger: only `decision` says who it is."
    )


class Ballot(BaseModel):
    subject_id: str = Field(description="Whose sample is nearest in this subspace.")
    distance: float


class ModelName(BaseModel):
    version: int
    method: str


class Identification(BaseModel):
    """A key without `explain` gets only `decision`, `subject_id` and, on a match, that subject's votes."""

    decision: Decision
    subject_id: str | None = Field(description="Null unless the decision is `match`.")
    score: float | None = Field(default=None, description=SCORE)
    threshold: float | None = Field(default=None, description=THRESHOLD)
    candidates: list[Candidate] = Field(description="Distinct subjects, best first, also with `no_match`.")
    subspaces: int | None = Field(
        default=None, description="The number of votes cast: 0 before the first model."
    )
    samples_polled: int | None = Field(
        default=None, description="Among how many samples the subspaces chose."
    )
    model: ModelName | None = None
    ballots: list[Ballot] | None = Field(
        default=None, description="With `per_subspace`: one for each subspace."
    )

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "decision": "match",
                    "subject_id": "alice",
                    "score": 0.61,
                    "threshold": 0.23,
                    "candidates": [
                        {"subject_id": "alice", "hand": "left", "score": 0.61, "votes": 468},
                        {"subject_id": "bob", "hand": "right", "score": 0.12, "votes": 21},
                    ],
                    "subspaces": 500,
                    "samples_polled": 16,
                    "model": {"version": 3, "method": "rss"},
                }
            ]
        }
    )


class Verification(BaseModel):
    """A key without `explain` gets only `decision`."""

    decision: Decision
    score: float | None = Field(default=None, description=SCORE, examples=[0.61])
    threshold: float | None = Field(default=None, description=THRESHOLD, examples=[0.23])


class Inspection(BaseModel):
    acceptable: bool = Field(description="Whether enrolment and search would take this capture.")
    kind: Literal["roi", "hand"] = Field(description="What the image was taken to be.")
    roi: str = Field(description="The palm's region, as a base64 PNG.")
    corners: list[list[float]] = Field(
        description="The region's four corners in the upright picture, as x, y."
    )
    size: list[int] = Field(description="The upright picture's width and height.", examples=[[640, 480]])
    quality: Quality = Field(
        description="Each reason has advice that a device can show. The measures are for diagnosis."
    )


class TrainedOn(BaseModel):
    palms: int
    samples: int


class ServingModel(ModelName):
    features: str = Field(examples=["lines"])
    parameters: dict[str, Any] = Field(examples=[{"seed": 0, "subspaces": 500}])
    subspaces: int
    trained_on: TrainedOn = Field(description="A large gallery is sampled. Palms enrolled since still match.")
    created_at: datetime


class NewKey(Key, frozen=True):
    key: str = Field(description="Shown only now: the service keeps just a hash.")


class Identity(BaseModel, from_attributes=True):
    name: str
    scopes: list[Scope]


class Health(BaseModel):
    status: Literal["ok"]


class SubjectPage(Page[Subject]):
    total: int = Field(description="The subjects on all pages.")


class JobPage(Page[Job]):
    pass


class KeyPage(Page[Key]):
    pass


class AuditPage(Page[AuditEntry]):
    pass
