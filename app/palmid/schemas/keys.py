"""Keys and their scopes."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from palmid.schemas.fields import Body, End, Groups, Name
from palmid.schemas.paging import Page
from palmid.storage.records import Key, Scope


class KeyRequest(Body):
    name: Name = Field(description="The audit log knows the key by this, so it is never reused.")
    scopes: list[Scope] = Field(min_length=1, max_length=20)
    groups: Groups = Field(
        default_factory=list,
        description="The key sees only their members. Without any, it sees whom its maker sees.",
    )
    expires_at: End | None = Field(
        default=None, description="A time, or a date in UTC through which the key works."
    )

    # Without a name, so that sending it as it stands makes no key.
    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "", "scopes": ["identify"]}]})


class NewKey(Key, frozen=True):
    key: str = Field(description="Shown only now: the service keeps just a hash.")


class KeyPage(Page[Key]):
    pass


class Identity(BaseModel, from_attributes=True):
    name: str
    scopes: list[Scope]
    groups: list[str]
    expires_at: datetime | None
