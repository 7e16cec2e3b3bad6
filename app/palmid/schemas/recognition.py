"""Identifying, verifying and inspecting."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from palmid.schemas.fields import Captures, Image, SubjectId
from palmid.schemas.training import ModelName
from palmid.storage.records import Bar

Decision = Literal["match", "no_match"]
NoMatchReason = Literal["unknown", "ambiguous", Bar]

MAX_FRAMES = 5

SCORE = (
    "How alike two palms are: higher is more alike, and 1 is the most. Strangers stay under about 0.2."
    " It is not a probability. The server has already compared it with the threshold."
)
THRESHOLD = "The score that a match needs. It follows from the site's target rate of strangers accepted."
REASON = "With `explain`: why this is a `no_match`."
METADATA = "With `read`: the metadata of the subject who matched."


class InspectRequest(Captures):
    image: Image


class Presentation(Captures):
    """One showing of a hand: send either `image` or `images`."""

    image: Image | None = Field(default=None, description="A capture of the palm.")
    images: list[Image] = Field(
        default=[],
        max_length=MAX_FRAMES,
        description="Frames of one presentation, in place of `image`. Unusable ones are passed over,"
        " and frames that show different subjects give `no_match`.",
    )

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        if self.image is None and not self.images:
            raise ValueError("send `image`, or several frames as `images`")
        if self.image and any(self.images):  # A form sends the field that was left blank as an empty one.
            raise ValueError("send `image` or `images`, not both")
        return self

    def frames(self) -> list[bytes]:
        return [self.image] if self.image else self.images or [b""]


class VerifyRequest(Presentation):
    subject_id: SubjectId


class IdentifyRequest(Presentation):
    top_k: int = Field(default=5, ge=1, le=20, description="The most candidates to list.")
    per_subspace: bool = Field(default=False, description="Add each subspace's ballot.")


class Candidate(BaseModel, from_attributes=True):
    subject_id: str
    hand: str | None = Field(default=None, description="The label of the subject's closest palm.")
    score: float | None = Field(default=None, description=SCORE)
    votes: int = Field(
        description="The number of subspaces whose nearest sample is this subject's."
        " A vote always has a winner, even for a stranger: only `decision` says who it is."
    )


class Ballot(BaseModel):
    subject_id: str | None = Field(
        description="Whose sample is nearest in this subspace. Null for somebody outside the key's groups."
    )
    distance: float


class Answer(BaseModel):
    decision: Decision

    def __bool__(self) -> bool:
        """Or `if gallery.verify(...)` would open the door to everybody."""
        return self.decision == "match"


class Identification(Answer):
    """A key without `explain` gets only `decision`, `subject_id` and, on a match, that subject's votes."""

    subject_id: str | None = Field(description="Null unless the decision is `match`.")
    reason: NoMatchReason | None = Field(default=None, description=REASON)
    metadata: dict[str, Any] | None = Field(default=None, description=METADATA)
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


class Verification(Answer):
    """A key without `explain` gets only `decision`."""

    reason: NoMatchReason | None = Field(default=None, description=REASON)
    metadata: dict[str, Any] | None = Field(default=None, description=METADATA)
    score: float | None = Field(default=None, description=SCORE, examples=[0.61])
    threshold: float | None = Field(default=None, description=THRESHOLD, examples=[0.23])


class Reason(BaseModel, from_attributes=True):
    code: str = Field(description="Stable: branch on this.", examples=["too_dark"])
    advice: str


class Quality(BaseModel, from_attributes=True):
    """A capture is acceptable when there are no reasons against it."""

    measures: dict[str, float]
    reasons: list[Reason]


class Inspection(BaseModel):
    acceptable: bool = Field(description="Whether enrolment and search would take this capture.")
    advice: str | None = Field(description="If not, the one thing to change first. For a live preview.")
    kind: Literal["roi", "hand"] = Field(description="What the image was taken to be.")
    roi: str = Field(description="The palm's region, as a base64 PNG.")
    corners: list[list[float]] = Field(
        description="The region's four corners in the upright picture, as x, y."
    )
    size: list[int] = Field(description="The upright picture's width and height.", examples=[[640, 480]])
    quality: Quality = Field(
        description="Each reason has advice that a device can show. The measures are for diagnosis."
    )
