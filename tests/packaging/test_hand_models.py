"""The build hook, given a local copy. The other installs here download the models."""

import os
import shutil
import subprocess
import zipfile

import pytest

from palmid.capture.locating.networks import MODELS
from tests.packaging.test_install import CHECKOUT, UV

NAMES = sorted(path.name for path in MODELS.glob("*.tflite"))


def build(folder, copy):
    source = folder / "source"
    shutil.copytree(
        CHECKOUT / "app", source / "app", ignore=shutil.ignore_patterns("*.tflite", "__pycache__")
    )
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, source)
    environment = os.environ | {"PALMID_HAND_MODELS": str(copy), "PIP_NO_INDEX": "1"}
    command = [UV, "build", "--wheel", "--out-dir", folder / "built", source]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("form", ["folder", "wheel"])
def test_a_local_copy_goes_into_the_wheel_with_its_notice(tmp_path, form):
    copy = (
        MODELS if form == "folder" else shutil.make_archive(tmp_path / "copy", "zip", MODELS.parent, "models")
    )
    done = build(tmp_path, copy)
    assert done.returncode == 0, done.stderr
    with zipfile.ZipFile(next(tmp_path.glob("built/*.whl"))) as wheel:
        packed = [name.rpartition("/")[2] for name in wheel.namelist() if "/locating/models/" in name]
    assert len(NAMES) == 2 and sorted(packed) == ["NOTICE", *NAMES]


def test_an_altered_model_stops_the_build(tmp_path):
    copy = shutil.copytree(MODELS, tmp_path / "copy")
    (copy / NAMES[0]).write_bytes((MODELS / NAMES[0]).read_bytes() + b"\0")
    done = build(tmp_path, copy)
    assert done.returncode != 0 and f"lacks {NAMES[0]} with the expected SHA-256" in done.stderr
