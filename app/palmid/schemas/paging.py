"""Lists come in pages. A cursor names the last item seen, so changes meanwhile repeat and skip nothing."""

from collections.abc import Callable, Sequence
from typing import Generic, Self, TypeVar

from pydantic import BaseModel, Field

Item = TypeVar("Item")

CURSOR = "The `next` of the page before."
MAX_LIMIT = 1000


class PageQuery(BaseModel):
    limit: int = Field(default=50, ge=1, le=MAX_LIMIT, description="The most items to return.")


class RowQuery(PageQuery):
    """A page of things that are known by their row's id."""

    cursor: str | None = Field(default=None, pattern="^[0-9]{1,15}$", description=CURSOR)

    @property
    def last_id(self) -> int:
        return int(self.cursor or 0)


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The `cursor` for the next page, or null on the last.")

    @classmethod
    def of(cls, found: Sequence[Item], limit: int, cursor: Callable[[Item], object], **more: int) -> Self:
        """`found` was fetched with `limit + 1`, which shows whether another page follows."""
        following = str(cursor(found[limit - 1])) if len(found) > limit else None
        return cls(items=list(found[:limit]), next=following, **more)
