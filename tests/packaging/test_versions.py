"""constraints.txt: the versions that `make`, the image and CI install."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).resolve().parents[2]


def pins():
    """A line that names a registry is an option, and so does not parse."""
    lines = (CHECKOUT / "constraints.txt").read_text().splitlines()
    return [Requirement(line) for line in lines if not line.startswith("#")]


def test_each_line_is_one_version_from_no_particular_place():
    assert {(pin.url, *(part.operator for part in pin.specifier)) for pin in pins()} == {(None, "==")}


def test_every_dependency_has_a_tested_version_that_it_allows():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    tested = [(canonicalize_name(pin.name), part.version) for pin in pins() for part in pin.specifier]

    def covered(need):
        if need.name == "palmid":
            return need.extras <= project["optional-dependencies"].keys()
        versions = [version for name, version in tested if name == canonicalize_name(need.name)]
        return versions and all(version in need.specifier for version in versions)

    missing = [need for group in groups for need in group if not covered(Requirement(need))]
    assert missing == [], "run `make versions`"
