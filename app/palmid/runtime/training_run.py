"""One attempt at one training job. As a program, this is the trainer's child process."""

import json
import os
import signal
import sys
import threading
from itertools import groupby

from palmid.encryption import Keyring
from palmid.storage import jobs, models, samples, state
from palmid.storage.database import Connection, Database, StorageError
from palmid.storage.records import Job, TemplateRow

NICENESS = 10
DRAWN_TOGETHER = 500


def run(database: Database, job: Job) -> None:
    try:
        revision, model = fit(database, job)
    except StorageError:
        raise  # No fault of the job's: it will be resumed.
    except Exception as error:
        with database.write() as connection:
            jobs.fail(connection, job, f"{type(error).__name__}: {error}")
        return
    try:
        publish(database, job, revision, model)
    except StorageError as error:
        if not error.full:
            raise
        with database.write() as connection:
            jobs.fail(connection, job, "The database's disk has no room for the model.")


def fit(database: Database, job: Job) -> tuple[int, bytes | None]:
    """Return the gallery's revision and the model trained on it. An empty gallery gives none."""
    # Imported here, so that the process is already niced and tied to its parent while they load.
    from palmid.recognition.model import TRAINING_SAMPLES, train
    from palmid.runtime.templates import rebuild, to_samples
    from palmid.subspace.recipe import Recipe

    recipe = Recipe.model_validate(job.recipe)
    rebuild(database)
    with database.read() as connection:
        revision = state.read(connection).gallery_revision
        chosen = to_samples(_choose(connection, TRAINING_SAMPLES, recipe.seed))
    if not chosen:
        return revision, None
    with database.write() as connection:
        jobs.change(connection, job, progress=0.5)
    return revision, train(chosen, recipe).to_bytes()


def publish(database: Database, job: Job, revision: int, model: bytes | None) -> None:
    """A model holds no samples, so a late one cannot bring back a palm that was deleted meanwhile."""
    with database.write() as connection:
        if jobs.change(connection, job, progress=1.0):
            jobs.succeed(connection, job, models.replace(connection, model, job.recipe, revision))


def _choose(connection: Connection, wanted: int, seed: int) -> list[TemplateRow]:
    """Whole palms, at random, until they have the `wanted` number of samples."""
    import numpy as np  # Late, as in `fit`.

    ids, chosen = samples.palm_ids(connection), list[TemplateRow]()
    order = ids.start + np.random.default_rng(seed).permutation(len(ids))
    for start in range(0, len(order), DRAWN_TOGETHER):
        drawn = order[start : start + DRAWN_TOGETHER].tolist()
        rows = samples.of_palms(connection, drawn)
        palms = {palm_id: list(its) for palm_id, its in groupby(rows, lambda row: row.palm_id)}
        for palm_id in drawn:
            chosen += palms.get(palm_id, ()) if len(chosen) < wanted else ()
        if len(chosen) >= wanted:
            break
    return sorted(chosen, key=lambda row: (row.palm_id, row.sample_id))


def _exit_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    os._exit(1)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends this process.
    if sys.platform != "win32":
        os.nice(NICENESS)
    order = json.loads(sys.stdin.readline())
    # On Windows, a library that inspects the standard input as it loads waits for a read that is under way.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_exit_with_parent, args=[pipe], daemon=True).start()
    try:
        run(
            Database(order["database_url"], Keyring(order["encryption_key"])),
            Job.model_validate(order["job"]),
        )
    except StorageError:
        sys.exit(1)  # The parent meets the same fault, and logs it.


if __name__ == "__main__":
    main()
