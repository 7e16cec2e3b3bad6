"""What a site installs must work away from the checkout. These tests download the dependencies."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.live import environment, palm_png, serve

CHECKOUT = Path(__file__).resolve().parents[2]
UV = Path(sys.executable).with_name("uv")
GENERATOR = "openapi-python-client==0.29.1"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def write_shots(folder, identity):
    for shot in range(3):
        (folder / f"{shot}.png").write_bytes(palm_png(identity, shot))


def wheel(folder):
    """A wheel made by way of an sdist, from only the files that the Dockerfile copies."""
    source = folder / "source"
    source.mkdir()
    copies = [line.split() for line in (CHECKOUT / "Dockerfile").read_text().splitlines()]
    for words in copies:
        if words[:1] == ["COPY"] and not words[1].startswith("--from"):
            for name in words[1:-1]:
                (shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy)(
                    CHECKOUT / name, source / name
                )
    run(UV, "build", "--python", sys.executable, "--out-dir", folder, source)
    shutil.rmtree(source)
    return next(folder.glob("*.whl"))


def git_url(_):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.fixture(scope="module", params=[wheel, git_url])
def installed(request, tmp_path_factory):
    """The installed command, and a server that it runs."""
    folder = tmp_path_factory.mktemp("site")
    python, palmid = folder / "venv/bin/python", folder / "venv/bin/palmid"
    run(UV, "venv", "--python", sys.executable, folder / "venv")
    versions = ["--constraint", CHECKOUT / "constraints.txt"]
    run(UV, "pip", "install", "--python", python, *versions, request.param(folder), cwd=folder)
    assert run(python, "-c", "import palmid; print(palmid.__file__)", cwd=folder).startswith(str(folder))
    with serve(folder, command=[palmid]) as server:
        yield palmid, server


def test_it_enrols_trains_and_identifies(installed, tmp_path):
    palmid, server = installed
    write_shots(tmp_path, 1)
    site = {"cwd": tmp_path, "env": environment(url=server.url, key=server.key)}
    run(palmid, "enroll", "alice", "0.png", "1.png", **site)
    run(palmid, "train", **site)
    answer = json.loads(run(palmid, "identify", "2.png", "--json", **site))
    assert answer["subject_id"] == "alice"
    assert answer["candidates"][0]["votes"] > 0


def test_it_serves_the_console_and_the_docs(installed):
    _, server = installed
    console = CHECKOUT / "app/palmid/console"
    paths = [f"/console/{file.relative_to(console)}" for file in console.rglob("*.*")]
    assert [path for path in ["/", "/docs", *paths] if not server.client.get(path).is_success] == []


@pytest.mark.parametrize("installed", [wheel], indirect=True)
def test_a_generated_client_enrols_and_identifies(installed, tmp_path):
    _, server = installed
    write_shots(tmp_path, 2)
    script = shutil.copy(Path(__file__).with_name("use_generated_client.py"), tmp_path)
    site = {"cwd": tmp_path, "env": environment(url=server.url, key=server.key)}
    generator = [
        UV,
        "tool",
        "run",
        "--from",
        GENERATOR,
    ]  # Apart from us: it pins other versions of our libraries.
    options = [f"--url={server.url}/openapi.json", "--meta=none", "--output-path=generated"]
    run(*generator, "openapi-python-client", "generate", *options, **site)
    assert run(*generator, "python", script, **site).split() == ["1", "bob", "unreadable_image"]
