"""Adding to a subject's metadata without losing any."""

import json
from typing import Any

from palmid.errors import RefusalError
from palmid.schemas.fields import bounded_metadata


def merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any] | None:
    """The fields of both, at every level, with the new value where both have one. None if that is `old`."""
    try:
        result = bounded_metadata(_merged(old, new))
    except ValueError as error:
        detail = f"metadata: with what the subject has, {error}. PATCH /subjects/{{id}} replaces it."
        raise RefusalError("invalid_request", detail) from None
    return None if json.dumps(result) == json.dumps(old) else result  # To Python, True equals 1.


def _merged(old: Any, new: Any) -> Any:
    if not (old and isinstance(old, dict)):
        return new
    if not isinstance(new, dict):
        raise ValueError("must not put a plain value in place of an object, whose fields would be lost")
    return old | {name: _merged(old.get(name), value) for name, value in new.items()}
