"""Training jobs and the serving model."""

from fastapi import APIRouter

from palmid.api.bodies import takes
from palmid.api.calls import MayManage
from palmid.api.fields import RowId
from palmid.api.paging import DEFAULT_LIMIT, IdCursor, Limit
from palmid.api.problems import OF_A_BODY, problems
from palmid.api.schemas import JobPage, ServingModel, TrainedOn
from palmid.errors import RefusalError
from palmid.services import training
from palmid.services.context import Context
from palmid.storage.records import Job
from palmid.subspace.recipe import Recipe

router = APIRouter(tags=["training"], responses=problems())


@router.post(
    "/train", status_code=202, openapi_extra=takes(Recipe), responses=problems(*OF_A_BODY, "too_many_jobs")
)
async def train(call: MayManage) -> Job:
    """Queue training on every enrolment acknowledged so far. The old model serves until the new one is in.

    The service retrains by itself after changes, with the last recipe that succeeded here.
    A field left out takes its default, so an empty body goes back to the default recipe.
    """
    return await call.run_on_body(Recipe, training.request)


@router.get("/jobs")
async def list_jobs(call: MayManage, cursor: IdCursor = None, limit: Limit = DEFAULT_LIMIT) -> JobPage:
    """List training jobs, newest first. The last thousand are kept."""
    found = await call.run(training.list_jobs, int(cursor or 0), limit + 1)
    return JobPage.of(found, limit, lambda job: job.id)


@router.get("/jobs/{job_id}", responses=problems("unknown_job"))
async def read_job(call: MayManage, job_id: RowId) -> Job:
    """Show a job's status and progress."""
    return await call.run(training.read_job, job_id)


@router.get("/model", responses=problems("no_model"))
async def read_model(call: MayManage) -> ServingModel:
    """Show the model that is serving."""
    return await call.run(_describe)


def _describe(context: Context) -> ServingModel:
    snapshot = context.snapshot
    model = snapshot.recognizer.model
    if not (model and snapshot.model_version and snapshot.model_created_at):
        raise RefusalError(
            "no_model", "There is no model yet. One is trained soon after the first enrolment."
        )
    return ServingModel(
        version=snapshot.model_version,
        method=model.recipe.method,
        features=model.recipe.features,
        parameters=model.recipe.parameters(),
        subspaces=model.subspaces,
        trained_on=TrainedOn(palms=model.palms, samples=model.samples),
        created_at=snapshot.model_created_at,
    )
