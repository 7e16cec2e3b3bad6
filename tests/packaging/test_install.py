"""What a site installs must work away from the checkout. These tests download the dependencies."""

import json
import lzma
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.examples import CHECKOUT, documented, examples
from tests.live import environment, palm_png, serve
from tests.replicas import sqlite_only

RELEASE = CHECKOUT / "tests/upgrade/release-0.1.0"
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


def test_a_wheel_and_a_git_url_each_give_the_library_and_the_service(tmp_path, monkeypatch):
    """One test, so that both share an environment and its compiled kernels, whichever worker runs it."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv = tmp_path / "venv"
    run(UV, "venv", "--python", sys.executable, venv)
    run(UV, "pip", "install", "--python", venv, "--constraint", CHECKOUT / "constraints.txt", wheel(tmp_path))
    use(venv, tmp_path / "from wheel")

    run(UV, "pip", "uninstall", "--python", venv, "palmid")
    install = documented("deploying.md", "sh", {"/opt/palmid": str(venv), "python3": sys.executable})
    run("sh", "-ec", install, env=os.environ | {"REPOSITORY_URL": CHECKOUT.as_uri()}, cwd=tmp_path)
    use(venv, tmp_path / "from git")


def use(venv, folder):
    folder.mkdir()
    (package,) = venv.glob("lib/*/site-packages/palmid")
    assert (package / "py.typed").exists() and list(package.parent.glob("palmid-*/licenses/LICENSE"))
    assert not (package.parent / "app").exists()
    (example,) = (example for example in examples(CHECKOUT / "README.md") if example.language == "python")
    example.check(run(venv / "bin/python", "-c", example.code, cwd=folder, env=environment()))

    (folder / "gallery.db").write_bytes(lzma.decompress((RELEASE / "sqlite.db.xz").read_bytes()))
    with serve(folder, command=[venv / "bin/palmid"]) as server:
        site = {"cwd": folder, "env": environment(url=server.url, key=server.key)}
        write_shots(folder, 50)
        run(venv / "bin/palmid", "enroll", "newcomer", "0.png", "1.png", **site)
        for image, subject_id in (("2.png", "newcomer"), (RELEASE / "generated-alice-left.png", "alice")):
            answer = json.loads(run(venv / "bin/palmid", "identify", image, "--json", **site))
            assert answer["subject_id"] == subject_id
        console = CHECKOUT / "app/palmid/console"
        paths = [f"/console/{file.relative_to(console)}" for file in console.rglob("*.*")]
        assert [path for path in ["/", "/docs", *paths] if not server.client.get(path).is_success] == []


@sqlite_only
def test_a_generated_client_enrols_and_identifies(start, tmp_path):
    server = start()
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
