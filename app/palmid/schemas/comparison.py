"""Comparing two pictures."""

from pydantic import Field

from palmid.schemas.fields import Captures, Image
from palmid.schemas.recognition import SCORE, THRESHOLD, Answer


class CompareRequest(Captures):
    image: Image
    other: Image


class Comparison(Answer):
    score: float = Field(description=SCORE, examples=[0.61])
    threshold: float = Field(description=THRESHOLD, examples=[0.23])
