"""A request for a model: the method, its features and its parameters."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from palmid.arrays import Floats, Ints
from palmid.matching.template import PIXELS, Features
from palmid.subspace.ensemble import Ensemble
from palmid.subspace.method import SubspaceMethod
from palmid.subspace.rss import RandomSubspaces
from palmid.subspace.s2dldp import SparseProjections

Method = Literal["rss", "s2dldp"]

LINE_COLUMNS = 16
LINE_ROWS = 32  # The most that the shared reduction keeps of a line map's 80.
USUAL_ROWS = 22  # It keeps more only for more discriminants: the vote's cost goes with their square.
LINE_POOL = 12  # A line map is smooth, so its last four 2D-PCA eigenvectors hold next to nothing.
LINE_SHRINKAGE = 0.6  # Shots of one sitting vary less than later probes will, and a gallery may be tiny.

# On pixels these are the papers' own. On lines, each subspace draws half of the pool.
_DEFAULTS: dict[tuple[Method, Features], dict[str, int]] = {
    ("rss", "lines"): {"subspaces": 500, "eigenvectors": 6, "discriminants": 20},
    ("rss", "pixels"): {"subspaces": 500, "eigenvectors": 8, "discriminants": 10, "image_size": PIXELS},
    ("s2dldp", "lines"): {"nonzeros": 4, "neighbours": 1, "projections": 10},
    ("s2dldp", "pixels"): {"nonzeros": 4, "neighbours": 1, "projections": 6, "image_size": PIXELS},
}


def _parameter(description: str, most: int, least: int = 1) -> Any:
    return Field(default=None, ge=least, le=most, description=description)


class Recipe(BaseModel):
    """How to train. Every field is optional, and a parameter left out takes its method's default."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        # Any valid example would replace the site's model when sent as it stands.
        json_schema_extra={"examples": [{"method": "rss or s2dldp", "features": "lines"}]},
    )

    method: Method = Field(default="rss", description="Random subspace sampling, or sparse 2D projections.")
    features: Features = Field(
        default="lines", description="Maps of the palm's lines, or its pixels as in the papers."
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="Fixes the random choices.")
    subspaces: int | None = _parameter("RSS: L, the number of subspaces, each with one vote.", 2000)
    eigenvectors: int | None = _parameter(
        "RSS: N, the 2D-PCA eigenvectors in a subspace. At most 16 on lines.", PIXELS
    )
    discriminants: int | None = _parameter("RSS: m, the 2D-LDA directions in a subspace.", PIXELS)
    nonzeros: int | None = _parameter("S2DLDP: K, the most non-zero weights in a projection.", PIXELS)
    neighbours: int | None = _parameter("S2DLDP: k, a sample's neighbours in each graph.", 20)
    projections: int | None = _parameter("S2DLDP: d, the number of projections. At most 16 on lines.", PIXELS)
    image_size: int | None = _parameter("Pixels only: the side that images are reduced to.", PIXELS, least=8)

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        for name, value in self._given().items():
            if name not in _DEFAULTS[self.method, self.features]:
                raise ValueError(f"{self.method} on {self.features} has no parameter {name}")
            if value > (most := self.limits().get(name, value)):
                raise ValueError(f"{name} is {value}, but these features allow at most {most}")
        return self

    def parameters(self) -> dict[str, int | float | str]:
        """Return the seed and this method's parameters, with the defaults filled in."""
        return {"seed": self.seed, **self._values()}

    def limits(self) -> dict[str, int]:
        """Return the largest value of each parameter that the size of the features bounds."""
        side = self.image_size or PIXELS
        rows, columns = (side, side) if self.features == "pixels" else (LINE_ROWS, LINE_COLUMNS)
        return {"eigenvectors": columns, "projections": columns, "discriminants": rows}

    def learner(self) -> SubspaceMethod:
        values: dict[str, Any] = self._values()
        if self.features == "lines":
            values |= {"shrinkage": LINE_SHRINKAGE}
        if self.method == "s2dldp":
            return SparseProjections(**values)
        if self.features == "lines":
            rows = min(max(values["discriminants"] + 2, USUAL_ROWS), LINE_ROWS)
            values |= {"shared_rows": rows, "pool": max(LINE_POOL, 2 * values["eigenvectors"])}
        return RandomSubspaces(**values, random_state=self.seed)

    def fit(self, matrices: Floats, labels: Ints) -> Ensemble:
        """Learn from (n, h, w) matrices and each one's palm. One sample is enough."""
        return self.learner().weights(matrices, labels)

    def _given(self) -> dict[str, int]:
        return self.model_dump(exclude={"method", "features", "seed"}, exclude_none=True)

    def _values(self) -> dict[str, int]:
        values = _DEFAULTS[self.method, self.features] | self._given()
        return {name: min(value, self.limits().get(name, value)) for name, value in values.items()}
