"""Asking for training, and following it."""

from pydantic import ValidationError

from palmid.errors import RefusalError, not_found
from palmid.schemas.paging import RowQuery
from palmid.schemas.problems import invalid
from palmid.schemas.training import JobPage, RecipeFields, ServingModel, TrainedOn
from palmid.services.context import Context
from palmid.storage import jobs
from palmid.storage.records import Job
from palmid.subspace.recipe import Recipe

MAX_UNFINISHED = 20


def request(context: Context, recipe: Recipe) -> Job:
    """Queue a job. A job reads the gallery when it starts, so an equal one still waiting will do."""
    context.caller.require_whole_site("Training")
    wanted = recipe.model_dump(exclude_none=True)
    with context.database.write() as connection:
        unfinished = jobs.unfinished(connection)
        if unfinished and unfinished[-1].status == "queued" and unfinished[-1].recipe == wanted:
            job = unfinished[-1]
        elif len(unfinished) < MAX_UNFINISHED:
            job = jobs.add(connection, wanted, automatic=False)
        else:
            detail = (
                f"{MAX_UNFINISHED} jobs are waiting. Let them finish, and check that a trainer is running."
            )
            raise RefusalError("too_many_jobs", detail, retry_after=10)
        context.record(connection, "train", detail=f"job {job.id}")
    return job


def check_and_request(context: Context, fields: RecipeFields) -> Job:
    try:
        recipe = Recipe.model_validate(fields.model_dump())
    except ValidationError as error:
        raise invalid(error.errors(include_input=False)) from None
    return request(context, recipe)


def read_job(context: Context, job_id: int) -> Job:
    with context.database.connect() as connection:
        if job := jobs.find(connection, job_id):
            return job
    raise not_found("job")


def list_jobs(context: Context, query: RowQuery) -> JobPage:
    with context.database.connect() as connection:
        found = jobs.page(connection, before=query.last_id, limit=query.limit + 1)
    return JobPage.of(found, query.limit, lambda job: job.id)


def read_model(context: Context) -> ServingModel:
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
