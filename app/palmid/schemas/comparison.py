"""Comparing two pictures."""

from pydantic import Field

from palmid.schemas.fields import Image, Upload
from palmid.schemas.recognition import SCORE, THRESHOLD, Answer


class CompareRequest(Upload):
    image: Image
    other: Image


class Comparison(Answer):
    score: float = Field(description=SCORE, examples=[0.61])
    threshold: float = Field(description=THRESHOLD, examples=[0.23])
