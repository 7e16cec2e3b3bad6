"""The audit log, and its feed."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from palmid.schemas.fields import End, Start, Text
from palmid.schemas.paging import Page, PageQuery, RowQuery
from palmid.storage.records import AuditEntry

OR_EMPTY = BeforeValidator(lambda value: value or None)  # As with the other filters, empty means none.


class AuditFilter(BaseModel):
    action: Text = ""
    actor: Text = ""
    subject_id: Text = ""
    outcome: Text = ""
    query: Text = Field(default="", description="Only entries with this in one of their texts, in any case.")
    since: Annotated[Start | None, OR_EMPTY] = Field(
        default=None, description="From this time, or from the start of this date in UTC."
    )
    until: Annotated[End | None, OR_EMPTY] = Field(
        default=None, description="Before this time, or to the end of this date in UTC."
    )


class AuditQuery(AuditFilter, RowQuery):
    format: Literal["json", "csv"] = Field(
        default="json", description="`csv` has no pages: it holds every entry that passes the filters."
    )


class AuditPage(Page[AuditEntry]):
    pass


class EventQuery(PageQuery):
    cursor: str | None = Field(
        default=None,
        pattern="^([0-9]{1,15}(-[0-9]{1,17})?)?$",
        description="The `next` of the last answer. Leave it out to start at the oldest entry.",
    )


class EventPage(BaseModel):
    items: list[AuditEntry]
    next: str = Field(description="Never null: keep it, and ask with it again for what is new.")
