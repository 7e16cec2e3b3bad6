"""Subjects: enrolling, listing and changing them."""

from pydantic import BaseModel, ConfigDict, Field

from palmid.schemas.fields import (
    MAX_SAMPLES,
    Body,
    Captures,
    End,
    Groups,
    HandLabel,
    Image,
    Metadata,
    SubjectId,
    Text,
)
from palmid.schemas.paging import CURSOR, Page, PageQuery
from palmid.storage.records import Subject

VALID_UNTIL = "After this time, or the end of this date in UTC, the subject is a `no_match`."


class EnrollRequest(Captures):
    subject_id: SubjectId
    images: list[Image] = Field(min_length=1, max_length=MAX_SAMPLES, description="Captures of one palm.")
    hand: HandLabel | None = Field(default=None, description="A label for a new palm. Matching ignores it.")
    metadata: Metadata | None = None
    groups: Groups = Field(
        default_factory=list, description="Groups to join. Without any, a new subject joins those of the key."
    )
    valid_until: End | None = Field(default=None, description=VALID_UNTIL)
    new_palm: bool = Field(default=False, description="This is the subject's other hand. Needs `manage`.")
    unless_erased: bool = Field(
        default=False, description="Refuse images that were once enrolled under this id and then erased."
    )
    force: bool = Field(
        default=False,
        description="Enrol in spite of any mistaken 409 but `palm_full`. If the 409 was right, this merges"
        " two people or enrols one twice. Needs `admin`.",
    )


class Enrolment(BaseModel):
    subject_id: str = Field(examples=["alice"])
    palm_id: int
    sample_ids: list[int] = Field(description="One for each image sent, in order.", examples=[[1, 2, 3]])
    added: int = Field(description="How many of the images were not stored already.", examples=[3])


class SubjectChange(Body):
    """A field that is left out stays as it is. One that is sent replaces the old value."""

    subject_id: SubjectId = Field(default_factory=str, description="A new id. Palms and history follow.")
    metadata: Metadata = Field(default_factory=dict)
    groups: Groups = Field(default_factory=list, description="Keys with one of these see the subject.")
    suspended: bool = Field(default_factory=bool, description="While true, the subject is a `no_match`.")
    valid_until: End | None = Field(default_factory=lambda: None, description=f"{VALID_UNTIL} Null lifts it.")

    model_config = ConfigDict(json_schema_extra={"examples": [{}]})


class SubjectQuery(PageQuery):
    query: Text = Field(
        default="",
        description="Only subjects with this in their id or in a value of their metadata, in any case.",
    )
    cursor: Text | None = Field(default=None, description=CURSOR)


class SubjectPage(Page[Subject]):
    total: int = Field(description="The subjects on all pages.")


class DuplicateQuery(PageQuery):
    cursor: Text | None = Field(default=None, description=CURSOR)


class Duplicate(BaseModel):
    subject_ids: list[str] = Field(
        description="Two subjects with a palm in common.", examples=[["al", "alice"]]
    )
    score: float


class DuplicatePage(Page[Duplicate]):
    """A page may be empty and still have a `next`."""
