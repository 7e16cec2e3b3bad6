"""Keys and their scopes."""

from pydantic import BaseModel, Field

from palmid.schemas.fields import Body, Name
from palmid.schemas.paging import Page
from palmid.storage.records import Key, Scope


class KeyRequest(Body):
    name: Name = Field(description="The audit log knows the key by this.", examples=["front door"])
    scopes: list[Scope] = Field(min_length=1, max_length=20, examples=[["identify"]])


class NewKey(Key, frozen=True):
    key: str = Field(description="Shown only now: the service keeps just a hash.")


class KeyPage(Page[Key]):
    pass


class Identity(BaseModel, from_attributes=True):
    name: str
    scopes: list[Scope]
