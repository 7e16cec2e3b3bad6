"""The commands' connection to a server, and how its failures become exit codes."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from enum import IntEnum
from typing import Any

import httpx
import typer

from palmid.cli.terminal import say, show_json

Json = dict[str, Any]

DEFAULT_URL = "http://127.0.0.1:8000"
PATIENCE_SECONDS = 120  # The longest that one request waits on a server's Retry-After, in all.


class Exit(IntEnum):
    FAILED = 1
    USAGE = 2
    NO_MATCH = 3
    REFUSED = 4
    DENIED = 5


class Failure(Exception):
    """Why a command cannot go on: the server's problem, or our own in the same shape."""

    def __init__(self, exit_code: Exit, problem: Json) -> None:
        super().__init__(problem["detail"])
        self.exit_code, self.problem = exit_code, problem

    @classmethod
    def of(cls, exit_code: Exit, code: str, detail: str) -> "Failure":
        return cls(exit_code, {"code": code, "detail": detail})


class Client:
    """Safe to share between threads."""

    def __init__(self, url: str, key: str, *, proxies: bool = True) -> None:
        self._http = httpx.Client(
            base_url=url,
            trust_env=proxies,
            headers={"Authorization": f"Bearer {key}"},
            timeout=httpx.Timeout(120, connect=10),
            limits=httpx.Limits(keepalive_expiry=2),  # Let go of an idle connection before the server does.
        )

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, path: str, **request: Any) -> Json:
        with closing(self.send(method, path, **request)) as reply:
            if reply.status_code == httpx.codes.NO_CONTENT:
                return {}
            return _json(reply)

    def upload(self, path: str, field: str, images: Sequence[bytes], **fields: object) -> Json:
        files = [(field, ("capture", image)) for image in images]
        return self.call("POST", path, files=files, data=given(**fields))

    def items(self, path: str, **query: object) -> Iterator[Json]:
        """Every item of a paged list."""
        cursor = None
        while True:
            page = self.call("GET", path, params=given(cursor=cursor, limit=1000, **query))
            yield from page["items"]
            if (cursor := page["next"]) is None:
                return

    def send(self, method: str, path: str, **request: Any) -> httpx.Response:
        """Return a successful reply with its body unread, after waiting as long as the server asks."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            reply = self._http.send(self._http.build_request(method, path, **request), stream=True)
            if reply.is_success:
                return reply
            reply.read()
            wait = reply.headers.get("Retry-After", "")
            if not wait.isdecimal() or time.monotonic() + int(wait) > deadline:
                raise _failure(reply)
            time.sleep(max(int(wait), 1))


def given(**values: object) -> Json:
    return {name: value for name, value in values.items() if value is not None}


def _json(reply: httpx.Response) -> Json:
    reply.read()
    if "json" not in reply.headers.get("Content-Type", ""):
        raise _foreign(reply)
    return dict(reply.json())


def _failure(reply: httpx.Response) -> Failure:
    status = reply.status_code
    if status in (401, 403):
        exit_code = Exit.DENIED
    elif status in (404, 409, 413, 415, 422):
        exit_code = Exit.REFUSED
    else:
        exit_code = Exit.FAILED
    if "problem+json" not in reply.headers.get("Content-Type", "") or _json(reply).get("code") == "not_found":
        return _foreign(reply)
    return Failure(exit_code, _json(reply))


def _foreign(reply: httpx.Response) -> Failure:
    status = reply.status_code
    detail = f"Unexpected answer: {status} {reply.reason_phrase}. Check PALMID_URL and any proxy."
    exit_code = Exit.REFUSED if status == 413 else Exit.FAILED  # A proxy may have a lower limit on size.
    return Failure(exit_code, {"status": status, "code": "unexpected_reply", "detail": detail})


@contextmanager
def reporting(as_json: bool) -> Iterator[None]:
    """End the command with one line and an exit code when something that a user can mend goes wrong."""
    try:
        yield
    except Failure as error:
        failure = error
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        detail = f"The connection failed. Check PALMID_URL, and that the server runs. ({error})"
        failure = Failure.of(Exit.FAILED, "connection_failed", detail)
    except UnicodeEncodeError:
        failure = Failure.of(Exit.USAGE, "invalid_text", "An argument is not valid UTF-8.")
    except BrokenPipeError:
        raise  # The reader has seen enough, as `head` does. Typer ends quietly.
    except OSError as error:
        failure = Failure.of(Exit.FAILED, "file_error", str(error))
    else:
        return
    say(f"Error: {failure}", error=True)
    if as_json:
        show_json(failure.problem)
    raise typer.Exit(failure.exit_code)


@contextmanager
def connect(as_json: bool) -> Iterator[Client]:
    """The server at PALMID_URL. No option takes the key: other users can read a command line."""
    with reporting(as_json):
        key = os.environ.get("PALMID_KEY", "").strip()
        if not (key and key.isascii() and key.isprintable()):
            detail = "Set PALMID_KEY to a key. The server's first start prints where it saved the admin key."
            raise Failure.of(Exit.DENIED, "no_key", detail)
        with closing(Client(os.environ.get("PALMID_URL") or DEFAULT_URL, key)) as client:
            yield client
