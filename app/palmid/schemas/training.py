"""Training jobs and the serving model. The request to train is `subspace.recipe.Recipe`."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from palmid.schemas.paging import Page
from palmid.storage.records import Job


class RecipeFields(BaseModel):
    """A recipe that is yet to be checked. `Recipe` loads the kernels, which a client has no use for."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, int | str | None] = Field(init=False)


class JobPage(Page[Job]):
    pass


class ModelName(BaseModel):
    version: int
    method: str


class TrainedOn(BaseModel):
    palms: int
    samples: int


class ServingModel(ModelName):
    features: str = Field(examples=["lines"])
    parameters: dict[str, Any] = Field(examples=[{"seed": 0, "subspaces": 500}])
    subspaces: int
    trained_on: TrainedOn = Field(description="A large gallery is sampled. Palms enrolled since still match.")
    created_at: datetime
