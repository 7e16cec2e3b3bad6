"""What a `Gallery` asks of the way to its data."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from palmid.schemas.fields import RowId, SubjectId
from palmid.schemas.problems import invalid

Model = TypeVar("Model", bound=BaseModel)

_SUBJECT_IDS = TypeAdapter(dict[str, SubjectId])
_ROW_IDS = TypeAdapter(dict[str, RowId])


@dataclass(frozen=True)
class Call:
    """One operation under both of its names, with arguments that have been checked."""

    use_case: str  # In `palmid.services`: "subjects.read".
    route: str  # "GET /subjects/{subject_id}".
    ids: Mapping[str, Any]  # The path's, in order.
    request: BaseModel | None

    @classmethod
    def of(cls, use_case: str, route: str, request: BaseModel | None = None, **ids: object) -> "Call":
        checked: dict[str, Any] = {}
        try:
            for name, value in ids.items():
                checked |= (_SUBJECT_IDS if name == "subject_id" else _ROW_IDS).validate_python({name: value})
        except ValidationError as error:
            raise invalid(error.errors(include_input=False)) from None
        return cls(use_case, route, checked, request)


class Transport(Protocol):
    """Any number of threads may call. Every failure is a `RefusalError`."""

    def ask(self, call: Call, reply: type[Model]) -> Model: ...

    def tell(self, call: Call) -> None:
        """Make a call that has no reply."""

    def download(self, call: Call) -> Generator[bytes, None, None]: ...

    def close(self) -> None: ...


def checked(form: type[Model], /, **fields: object) -> Model:
    """Build a request, and refuse a faulty one as the server would."""
    try:
        return form.model_validate(fields)
    except ValidationError as error:
        raise invalid(error.errors(include_input=False)) from None


def given(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
