"""How a command ends when it cannot go on: one line, and an exit code."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING

import typer

import palmid
from palmid.cli.terminal import say, show_json
from palmid.errors import RefusalError

if TYPE_CHECKING:
    from palmid import Gallery


class Exit(IntEnum):
    FAILED = 1
    USAGE = 2
    NO_MATCH = 3
    REFUSED = 4
    DENIED = 5


BY_STATUS = dict.fromkeys((401, 403), Exit.DENIED) | dict.fromkeys((404, 409, 413, 415, 422), Exit.REFUSED)
# Refusals that can be made on this side, with no status.
BY_CODE = {
    "bad_archive": Exit.FAILED,
    "no_key": Exit.DENIED,
    "bad_destination": Exit.USAGE,
    "nothing_to_import": Exit.USAGE,
}


def exit_code(refusal: RefusalError) -> Exit:
    from palmid.schemas.problems import CODES

    if refusal.code in CODES and refusal.code not in BY_CODE:
        return BY_STATUS.get(CODES[refusal.code][0], Exit.FAILED)
    return BY_CODE.get(refusal.code, Exit.FAILED)


@contextmanager
def reporting(as_json: bool) -> Iterator[None]:
    """End the command when something that a user can mend goes wrong."""
    try:
        yield
    except RefusalError as error:
        refusal = error
    except BrokenPipeError:
        raise  # The reader has seen enough, as `head` does. Typer ends quietly.
    except OSError as error:
        refusal = RefusalError("file_error", str(error))
    else:
        return
    say(f"Error: {refusal}", error=True)
    if as_json:
        show_json(_problem(refusal))
    raise typer.Exit(exit_code(refusal))


@contextmanager
def connect(as_json: bool) -> Iterator["Gallery"]:
    """The server at PALMID_URL. No option takes the key: other users can read a command line."""
    with reporting(as_json), palmid.connect() as gallery:
        yield gallery


def _problem(refusal: RefusalError) -> dict[str, object]:
    from palmid.schemas.problems import CODES, problem_of

    if refusal.code in CODES:
        return problem_of(refusal).model_dump(exclude_none=True)
    return {"code": refusal.code, "detail": refusal.detail}
