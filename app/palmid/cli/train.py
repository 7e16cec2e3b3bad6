"""`palmid train`."""

import time
from typing import Annotated, Literal

import typer

from palmid.cli.client import Client, Exit, Failure, Json, connect, given
from palmid.cli.terminal import AsJson, count, progress_bar, say, show_json

POLL_SECONDS = 0.25


def train(
    method: Literal["rss", "s2dldp"] | None = None,
    features: Literal["lines", "pixels"] | None = None,
    parameter: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A parameter of the method. Repeat it for several."),
    ] = None,
    wait: Annotated[bool, typer.Option(help="Wait until the job ends.")] = True,
    as_json: AsJson = False,
) -> None:
    """Train a model now. The server also does so by itself after the gallery changes."""
    recipe = given(method=method, features=features)
    for setting in parameter or ():
        name, equals, recipe[name] = setting.partition("=")
        if not equals:
            raise typer.BadParameter("Write it as NAME=VALUE.", param_hint="--set")
    with connect(as_json) as client:
        job = client.call("POST", "/train", json=recipe)
        if wait:
            job = finished(client, job)
        if as_json:
            show_json(job)
        elif wait:
            model = client.call("GET", "/model")
            palms = model["trained_on"]["palms"]
            say(f"Serving model {model['version']}: {model['method']} on {count(palms, 'palm')}.")
        else:
            say(f"Job {job['id']} is {job['status']}.")


def finished(client: Client, job: Json) -> Json:
    with progress_bar() as bar:
        task = bar.add_task("Training", total=1)
        while job["status"] in ("queued", "running"):
            time.sleep(POLL_SECONDS)
            job = client.call("GET", f"/jobs/{job['id']}")
            bar.update(task, completed=job["progress"])
    if job["status"] != "succeeded":
        raise Failure.of(Exit.FAILED, "training_failed", f"Training failed: {job['error']}")
    return job
