"""What requests and replies are made of: their bases, and the types of fields with their limits."""

import base64
import binascii
import json
import re
import unicodedata
from datetime import UTC, date, datetime, time
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    WithJsonSchema,
)
from pydantic_core import PydanticCustomError, from_json

from palmid.storage.records import Hand

MAX_NAME = 128
MAX_METADATA_BYTES = 16_384
MAX_METADATA_DEPTH = 8
MAX_GROUPS = 100
MAX_SAMPLES = 20  # Of one palm, and so also in one request: any palm can be sent again as a whole.

Kind = Literal["roi", "hand", "auto"]

# Control and format characters, surrogates and line breaks. Persian and Indic spelling needs the joiners.
HIDDEN_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
JOINER = re.compile(r"(?<=[^\0-\x7f])[\u200c\u200d]")
# Letters and marks that show as nothing: fillers, and variation selectors after a plain character.
BLANK = re.compile(
    r"[\u034f\u115f\u1160\u2800\u3164\uffa0]|(?<![^\0-\x7f])[\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)

DATE_OR_TIME = re.compile(r"(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)([Zz]|[-+ ]\d\d:?\d\d))?")
# Every time zone can show these, as a database's session may have to.
EARLIEST, LATEST = datetime(1, 1, 3, tzinfo=UTC), datetime(9999, 12, 30, tzinfo=UTC)


def _text(text: str) -> str:
    if BLANK.search(text) or HIDDEN_CATEGORIES & set(map(unicodedata.category, JOINER.sub("", text))):
        raise ValueError("must not contain control or invisible characters")
    text = unicodedata.normalize("NFC", text)
    if len(text) > MAX_NAME:
        raise ValueError(f"must have at most {MAX_NAME} characters")
    return text


def _name(text: str) -> str:
    if text != text.strip():
        raise ValueError("must not begin or end with a space")
    return text


def _addressable(text: str) -> str:
    if "/" in text or text in (".", ".."):
        raise ValueError("must not contain '/' or be '.' or '..', because it becomes part of a URL")
    return text


def _image(value: object) -> object:
    """A form gives bytes. JSON gives base64, perhaps as a data URI, with line breaks or without padding."""
    if not isinstance(value, str):
        return value
    text = value.partition(",")[2] if value.startswith("data:") else value
    try:
        digits = text.encode("ascii").translate(bytes.maketrans(b"-_", b"+/"), delete=b" \t\r\n").rstrip(b"=")
        return base64.b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
    except (binascii.Error, UnicodeEncodeError):
        raise PydanticCustomError("unreadable_image", "is not valid base64") from None


def _from_json_text(value: object) -> object:
    """A form can only carry an object as JSON text."""
    if not isinstance(value, str):
        return value
    if len(value) > 8 * MAX_METADATA_BYTES:  # Escapes and indentation aside, it cannot fit.
        raise ValueError(f"must be at most {MAX_METADATA_BYTES} bytes of JSON")
    try:
        return from_json(value)
    except ValueError:
        raise ValueError("must be a JSON object") from None


def bounded_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    if _depth(metadata) > MAX_METADATA_DEPTH:
        raise ValueError(f"must be nested at most {MAX_METADATA_DEPTH} deep")
    if len(json.dumps(metadata, allow_nan=False, ensure_ascii=False).encode()) > MAX_METADATA_BYTES:
        raise ValueError(f"must be at most {MAX_METADATA_BYTES} bytes of JSON")
    return metadata


def _depth(value: object) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _moment(value: object, *, on_a_date: time) -> datetime:
    """A time without a zone is refused, since any guess would be hours out for somebody."""
    parts = DATE_OR_TIME.fullmatch(value.isoformat() if isinstance(value, date) else str(value))
    if not parts:
        raise ValueError("must be a date, or a time with its zone, such as 2030-01-31T18:00:00Z")
    day, clock, zone = parts.groups()
    if clock:  # In a URL, an unescaped plus arrives as a space.
        moment = datetime.fromisoformat(f"{day}T{clock}{zone.upper().replace(' ', '+')}")
    else:
        moment = datetime.combine(date.fromisoformat(day), on_a_date, UTC)
    return min(max(moment, EARLIEST), LATEST).astimezone(UTC)


def _names(value: object) -> object:
    """A form carries a list as JSON text, or with commas."""
    if not isinstance(value, str):
        return value
    return from_json(value) if value.startswith("[") else [name.strip() for name in value.split(",")]


def _listable(name: str) -> str:
    if "," in name or name.startswith("["):
        raise ValueError("must not contain a comma or begin with '['")
    return name


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


# The outer bound leaves room for a decomposed spelling; `_text` applies the real one.
Text = Annotated[str, StringConstraints(max_length=4 * MAX_NAME), AfterValidator(_text)]
Name = Annotated[
    str,
    StringConstraints(min_length=1, max_length=4 * MAX_NAME),
    AfterValidator(_text),
    AfterValidator(_name),
    WithJsonSchema({"type": "string", "minLength": 1, "maxLength": MAX_NAME}),
]
SubjectId = Annotated[
    Name,
    AfterValidator(_addressable),
    Field(
        description=f"Up to {MAX_NAME} characters in any script, without `/`. Case matters. Stored as NFC.",
    ),
]
Groups = Annotated[
    list[Annotated[Name, AfterValidator(_listable)]], Field(max_length=MAX_GROUPS), BeforeValidator(_names)
]
_TIME = WithJsonSchema({"type": "string", "description": "An RFC 3339 time, or a date in UTC."})
Start = Annotated[datetime, BeforeValidator(partial(_moment, on_a_date=time.min)), _TIME]
End = Annotated[datetime, BeforeValidator(partial(_moment, on_a_date=time.max)), _TIME]
RowId = Annotated[int, Field(ge=1, le=2**53 - 1)]
AnyCase = BeforeValidator(_lower)
HandLabel = Annotated[Hand, AnyCase]
Image = Annotated[
    bytes,
    BeforeValidator(_image),
    WithJsonSchema({"type": "string", "description": "Base64, bare or as a `data:` URI."}),
]
Metadata = Annotated[
    dict[str, Any],
    BeforeValidator(_from_json_text),
    AfterValidator(bounded_metadata),
    Field(
        description=f"Any JSON object of up to {MAX_METADATA_BYTES} bytes and {MAX_METADATA_DEPTH} levels.",
    ),
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Upload(Body):
    """A body with files, which may come as a form as well as JSON."""


class Captures(Upload):
    """A body with pictures of palms."""

    kind: Annotated[Kind, AnyCase] = Field(
        default="auto", description="A cropped palm (`roi`), a whole `hand`, or `auto` to tell them apart."
    )
