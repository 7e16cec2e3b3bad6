"""The FastAPI application around a service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from palmid.api.calls import Gate
from palmid.api.console import mount_console
from palmid.api.observer import Observer
from palmid.api.parameters import query_parameters
from palmid.api.problems import handle_errors
from palmid.api.routes import administration, monitoring, recognition, subjects, training
from palmid.api.surroundings import fit_in
from palmid.capture import MAX_PIXELS
from palmid.runtime.service import Service
from palmid.schemas.problems import Problem

DESCRIPTION = """
Enrol palms, then identify or verify them. Send a key as `Authorization: Bearer KEY`.

**Act on `decision`.** The `score` says how alike two palms are, and the server compares it with a threshold
that holds the site's rate of strangers named. `votes` counts the subspaces in which a subject's sample is
the nearest: it shows how they agree, but someone wins the vote even when the palm is a stranger's.

| scope | allows |
|---|---|
| `identify` | `/identify`, `/verify` and `/inspect`, with the decision alone |
| `explain` | with `identify`: scores, candidates and ballots, and `/compare` |
| `enroll` | `/inspect`, new subjects, and more images of a palm that they have |
| `manage` | reading, changing and deleting subjects; training; with `enroll`, `new_palm` |
| `monitor` | `/metrics` |
| `admin` | everything, with no rate limit |

**Images** are PNG, JPEG, BMP, TIFF, WebP or PGM, of a whole hand or a cropped palm, up to {megapixels}
megapixels each and {megabytes} MB a request. Send them as multipart form data, or as base64 in JSON.

**Errors** are `application/problem+json` with a stable `code`. After 429 or 503, wait for `Retry-After`.
Every reply has an `X-Request-ID`, which the logs and the audit log share.
"""


def build_api(service: Service) -> FastAPI:
    gate = Gate(service)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        service.start()
        yield
        gate.close()
        service.stop()

    app = FastAPIOffline(
        title="palmid",
        version=version("palmid"),
        description=DESCRIPTION.format(
            megapixels=MAX_PIXELS // 10**6, megabytes=service.settings.max_body_mb
        ),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.gate = gate
    app.add_middleware(Observer, gate=gate)
    fit_in(app, service.settings)
    handle_errors(app)
    # First and flat: each request tries the routes in turn, and an included router adds a layer.
    groups = recognition, subjects, training, administration, monitoring
    app.router.routes[:0] = [route for group in groups for route in group.router.routes]
    mount_console(app)
    app.openapi()["components"]["schemas"]["Problem"] = Problem.model_json_schema()
    app.state.query_parameters = query_parameters(app.openapi())
    return app
