"""Health checks and metrics."""

from contextlib import suppress
from typing import Literal

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel

from palmid.api.calls import MayMonitor, gate_of
from palmid.api.problems import problems
from palmid.api.routing import new_router
from palmid.storage.database import StorageError

router = new_router(tags=["monitoring"])


class Health(BaseModel):
    status: Literal["ok"]


@router.get("/health/live")
async def live() -> Health:
    """The process is answering. Needs no key."""
    return Health(status="ok")


@router.get("/health/ready", responses=problems("starting", "database_unavailable", common=()))
def ready(request: Request) -> Health:
    """The gallery is loaded, the kernels are warm and the database answers. Needs no key."""
    gate = gate_of(request)
    gate.require_ready()
    gate.service.replica.current()
    return Health(status="ok")


@router.get("/metrics", response_class=PlainTextResponse, responses=problems())
async def metrics(call: MayMonitor) -> Response:
    """This replica's metrics, for Prometheus. They can be read while the database is down."""
    with suppress(StorageError):
        await call.run(lambda _: None)  # Refuses a key that has just been revoked.
    text = await call.pool.run(lambda: call.gate.metrics.text(call.gate.counts()))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
