"""Lists come in pages. A cursor names the last item seen, so changes meanwhile repeat and skip nothing."""

from collections.abc import Callable, Sequence
from typing import Annotated, Generic, Self, TypeVar

from fastapi import Query
from pydantic import BaseModel, Field

Item = TypeVar("Item")

CURSOR = "The `next` of the page before."
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items to return.")]
IdCursor = Annotated[str | None, Query(pattern="^[0-9]{1,15}$", description=CURSOR)]
DEFAULT_LIMIT = 50


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The `cursor` for the next page, or null on the last.")

    @classmethod
    def of(cls, found: Sequence[Item], limit: int, cursor: Callable[[Item], object], **more: int) -> Self:
        """`found` was fetched with `limit + 1`, which shows whether another page follows."""
        following = str(cursor(found[limit - 1])) if len(found) > limit else None
        return cls(items=list(found[:limit]), next=following, **more)
