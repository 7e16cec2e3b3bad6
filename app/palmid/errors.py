"""The one way in which a service, or the library, says no."""

from collections.abc import Iterator
from contextlib import contextmanager


class RefusalError(Exception):
    """`code` is stable, `detail` says what to do, and `image` is the index of the image at fault."""

    def __init__(
        self,
        code: str,
        detail: str,
        *,
        image: int | None = None,
        reasons: tuple[str, ...] = (),
        retry_after: float | None = None,
        subject_id: str | None = None,
    ) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.image = image
        self.reasons = reasons
        self.retry_after = retry_after
        self.subject_id = subject_id  # Whose palm a duplicate is, if the caller may know.

    def __reduce__(self) -> tuple[object, ...]:
        """Survive pickling, as from a worker process to its pool."""
        return type(self), (self.code, self.detail), vars(self)


@contextmanager
def needing_extra(extra: str, need: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(f"{need}: install palmid with its extra '{extra}'.") from error


def not_found(thing: str) -> RefusalError:
    return RefusalError(f"unknown_{thing}", f"There is no such {thing}. Check the id.")
