"""The way to a server: HTTP, with retries."""

import json
import os
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import ValidationError

from palmid.errors import RefusalError
from palmid.library.gallery import Gallery
from palmid.library.transport import Call, Model
from palmid.schemas.fields import Upload
from palmid.schemas.problems import Problem

DEFAULT_URL = "http://127.0.0.1:8000"
PATIENCE_SECONDS = 120
TIMEOUT = httpx.Timeout(120, connect=10)
LIMITS = httpx.Limits(keepalive_expiry=2)  # Let go of an idle connection before a proxy does.

BUSY = (httpx.codes.TOO_MANY_REQUESTS, httpx.codes.SERVICE_UNAVAILABLE)
DROPPED = (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError)
REPEATS = 2  # After a dropped connection.


def connect(
    url: str | None = None, key: str | None = None, *, patience: float = PATIENCE_SECONDS, **options: Any
) -> Gallery:
    """The gallery of a running server. `url` and `key` default to PALMID_URL and PALMID_KEY.

    A call waits for up to `patience` seconds in all when the server sends Retry-After.
    Other options, such as `timeout` and `verify`, go to `httpx.Client`.
    """
    key = (os.environ.get("PALMID_KEY", "") if key is None else key).strip()
    if not (key and key.isascii() and key.isprintable()):
        detail = "Set PALMID_KEY to a key. The server's first start prints where it saved the admin key."
        raise RefusalError("no_key", detail)
    with _connection_faults():
        defaults: dict[str, Any] = {"timeout": TIMEOUT, "limits": LIMITS}
        http = httpx.Client(base_url=url or os.environ.get("PALMID_URL") or DEFAULT_URL, **defaults | options)
    http.headers["Authorization"] = f"Bearer {key}"
    return Gallery(Remote(http, patience))


class Remote:
    def __init__(self, http: httpx.Client, patience: float) -> None:
        self._http, self._patience = http, patience

    def ask(self, call: Call, reply: type[Model]) -> Model:
        response = self._send(call)
        try:
            return reply.model_validate_json(response.content)
        except ValidationError:
            raise _foreign(response) from None

    def tell(self, call: Call) -> None:
        if (response := self._send(call)).status_code != httpx.codes.NO_CONTENT:
            raise _foreign(response)

    def download(self, call: Call) -> Generator[bytes, None, None]:
        with closing(self._send(call, stream=True)) as response, _connection_faults():
            if response.headers.get("Content-Type", "").startswith("text/html"):
                raise _foreign(response)
            yield from response.iter_bytes()

    def close(self) -> None:
        self._http.close()

    def _send(self, call: Call, *, stream: bool = False) -> httpx.Response:
        """Return a successful response, after waiting as long as the server asks."""
        method, path = call.route.split()
        path = path.format_map({name: quote(str(value), safe="") for name, value in call.ids.items()})
        # With no answer, the call may or may not have been carried out. Reading twice does no harm, and
        # nor does sending images twice: an enrolment stores each of them once.
        repeats = REPEATS if method == "GET" or isinstance(call.request, Upload) else 0
        deadline = time.monotonic() + self._patience
        with _connection_faults():
            request = self._http.build_request(method, path, **_payload(method, call))
            while True:
                try:
                    response = self._http.send(request, stream=stream)
                except DROPPED:
                    if (repeats := repeats - 1) < 0:
                        raise
                    continue
                if response.is_success:
                    return response
                response.read()
                wait = _retry_after(response)
                if wait is None or time.monotonic() + wait > deadline:
                    raise _refusal(response, wait)
                time.sleep(wait)


def _payload(method: str, call: Call) -> dict[str, Any]:
    if (request := call.request) is None:
        return {}
    if not isinstance(request, Upload):
        return {"params" if method == "GET" else "json": request.model_dump(mode="json", exclude_unset=True)}
    # A form, because base64 would make the images a third larger.
    files: list[tuple[str, tuple[str, bytes]]] = []
    for name, value in request:
        images = value if isinstance(value, list) else [value]
        files += [(name, ("capture", image)) for image in images if isinstance(image, bytes)]
    fields = request.model_dump(mode="json", exclude=set(dict(files)), exclude_unset=True, exclude_none=True)
    data = {
        name: json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else value
        for name, value in fields.items()
    }
    return {"files": files, "data": data}


def _retry_after(response: httpx.Response) -> float | None:
    """The seconds to wait. A proxy may name a date."""
    header = response.headers.get("Retry-After", "")
    if response.status_code in BUSY:
        with suppress(ValueError, OverflowError):
            wait = (
                float(header)
                if header.isdecimal()
                else parsedate_to_datetime(header).timestamp() - time.time()
            )
            return max(wait, 1)
    return None


def _refusal(response: httpx.Response, wait: float | None) -> RefusalError:
    with suppress(ValidationError):
        problem = Problem.model_validate_json(response.content)
        if problem.code != "not_found":
            reasons = tuple(problem.reasons or ())
            return RefusalError(
                problem.code,
                problem.detail,
                image=problem.image,
                reasons=reasons,
                retry_after=wait,
                subject_id=problem.subject_id,
            )
    if response.status_code == httpx.codes.REQUEST_ENTITY_TOO_LARGE:
        return RefusalError(
            "body_too_large", "A proxy found the body too large. Send fewer or smaller images."
        )
    return _foreign(response)


def _foreign(response: httpx.Response) -> RefusalError:
    answer = f"{response.status_code} {response.reason_phrase}"
    return RefusalError("unexpected_reply", f"Unexpected answer: {answer}. Check PALMID_URL and any proxy.")


@contextmanager
def _connection_faults() -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        detail = f"The connection failed. Check PALMID_URL, and that the server runs. ({error})"
        raise RefusalError("connection_failed", detail) from error
