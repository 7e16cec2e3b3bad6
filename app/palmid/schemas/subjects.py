"""Subjects: enrolling, listing and changing them."""

from pydantic import BaseModel, Field

from palmid.schemas.fields import MAX_SAMPLES, Body, HandLabel, Image, Metadata, SubjectId, Text, Upload
from palmid.schemas.paging import CURSOR, Page, PageQuery
from palmid.storage.records import Subject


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


class Enrolment(BaseModel):
    subject_id: str = Field(examples=["alice"])
    palm_id: int
    sample_ids: list[int] = Field(description="One for each image sent, in order.", examples=[[1, 2, 3]])
    added: int = Field(description="How many of the images were not stored already.", examples=[3])


class SubjectChange(Body):
    metadata: Metadata


class SubjectQuery(PageQuery):
    query: Text = Field(default="", description="Only ids that contain this, in any case.")
    cursor: Text | None = Field(default=None, description=CURSOR)


class SubjectPage(Page[Subject]):
    total: int = Field(description="The subjects on all pages.")
