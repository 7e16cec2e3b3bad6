"""Training jobs. They run oldest first, one at a time, each under a lease that its trainer renews."""

from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, delete, insert, select, true, update

from palmid.storage.records import Job
from palmid.storage.tables import jobs, now

KEPT = 1000


def add(connection: Connection, recipe: dict[str, Any], *, automatic: bool) -> Job:
    row = connection.execute(insert(jobs).values(recipe=recipe, automatic=automatic).returning(jobs)).one()
    connection.execute(delete(jobs).where(jobs.c.id <= row.id - KEPT, jobs.c.finished_at.is_not(None)))
    return Job.model_validate(row)


def find(connection: Connection, job_id: int) -> Job | None:
    row = connection.execute(select(jobs).where(jobs.c.id == job_id)).first()
    return Job.model_validate(row) if row else None


def page(connection: Connection, *, before: int | None, limit: int) -> list[Job]:
    statement = select(jobs).where(jobs.c.id < before if before else true()).order_by(jobs.c.id.desc())
    return [Job.model_validate(row) for row in connection.execute(statement.limit(limit))]


def unfinished(connection: Connection) -> list[Job]:
    statement = select(jobs).where(jobs.c.status.in_(["queued", "running"])).order_by(jobs.c.id)
    return [Job.model_validate(row) for row in connection.execute(statement)]


def any_leased(connection: Connection) -> bool:
    statement = select(jobs.c.id).where(jobs.c.status == "running", jobs.c.leased_until > now())
    return connection.execute(statement).first() is not None


def start(connection: Connection, job: Job, lease: timedelta) -> Job:
    statement = update(jobs).where(jobs.c.id == job.id).returning(jobs)
    values = {
        "attempts": job.attempts + 1,
        "progress": 0.0,
        "started_at": now(),
        "leased_until": now() + lease,
    }
    return Job.model_validate(connection.execute(statement.values(status="running", **values)).one())


def change(connection: Connection, job: Job, **values: Any) -> bool:
    """Update a running job, unless another attempt has taken it over. Say whether it was still ours."""
    ours = (jobs.c.id == job.id) & (jobs.c.attempts == job.attempts) & (jobs.c.status == "running")
    return connection.execute(update(jobs).where(ours).values(**values)).rowcount == 1


def renew(connection: Connection, job: Job, lease: timedelta) -> bool:
    return change(connection, job, leased_until=now() + lease)


def fail(connection: Connection, job: Job, error: str) -> None:
    change(connection, job, status="failed", error=error, finished_at=now())


def succeed(connection: Connection, job: Job, model_version: int | None) -> None:
    change(connection, job, status="succeeded", progress=1.0, model_version=model_version, finished_at=now())
