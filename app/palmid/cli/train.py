"""`palmid train`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from palmid.cli.exits import connect
from palmid.cli.terminal import AsJson, count, progress_bar, say, show_json

if TYPE_CHECKING:
    from palmid import Gallery
    from palmid.storage.records import Job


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
    recipe: dict[str, str] = {
        name: value for name, value in (("method", method), ("features", features)) if value
    }
    for setting in parameter or ():
        name, equals, recipe[name] = setting.partition("=")
        if not equals:
            raise typer.BadParameter("Write it as NAME=VALUE.", param_hint="--set")
    with connect(as_json) as gallery:
        job = gallery.start_training(**recipe)
        if wait:
            job = finished(gallery, job)
        if as_json:
            show_json(job)
        elif wait:
            model = gallery.model()
            say(f"Serving model {model.version}: {model.method} on {count(model.trained_on.palms, 'palm')}.")
        else:
            say(f"Job {job.id} is {job.status}.")


def finished(gallery: "Gallery", job: "Job") -> "Job":
    with progress_bar() as bar:
        task = bar.add_task("Training", total=1)
        return gallery.wait(job, lambda done: bar.update(task, completed=done))
