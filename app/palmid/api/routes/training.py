"""Training jobs and the serving model."""

from typing import Annotated

from fastapi import Query

from palmid.api.bodies import takes
from palmid.api.calls import MayManage, MayRead
from palmid.api.problems import OF_A_BODY, problems
from palmid.api.routing import new_router
from palmid.schemas.fields import RowId
from palmid.schemas.paging import RowQuery
from palmid.schemas.training import JobPage, ServingModel
from palmid.services import training
from palmid.storage.records import Job
from palmid.subspace.recipe import Recipe

router = new_router(tags=["training"], responses=problems())


@router.post(
    "/train", status_code=202, openapi_extra=takes(Recipe), responses=problems(*OF_A_BODY, "too_many_jobs")
)
async def train(call: MayManage) -> Job:
    """Queue training on every enrolment acknowledged so far. The old model serves until the new one is in.

    The service retrains by itself after changes, with the last recipe that succeeded here.
    A field left out takes its default, so an empty body goes back to the default recipe.

    For example: `{"method": "rss", "subspaces": 200}`. The prefilled body is refused until you pick a method.
    """
    return await call.run_on_body(Recipe, training.request)


@router.get("/jobs")
async def list_jobs(call: MayRead, query: Annotated[RowQuery, Query()]) -> JobPage:
    """List training jobs, newest first. The last thousand are kept."""
    return await call.run(training.list_jobs, query)


@router.get("/jobs/{job_id}", responses=problems("unknown_job"))
async def read_job(call: MayRead, job_id: RowId) -> Job:
    """Show a job's status and progress."""
    return await call.run(training.read_job, job_id)


@router.get("/model", responses=problems("no_model"))
async def read_model(call: MayRead) -> ServingModel:
    """Show the model that is serving."""
    return await call.run(training.read_model)
