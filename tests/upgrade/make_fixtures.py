"""Has release 0.1.0 write the files in release-0.1.0/. Every palm in them is generated.

    git worktree add ../palmid-0.1.0 814f3e1
    PYTHONPATH=../palmid-0.1.0 python tests/upgrade/make_fixtures.py postgresql://USER@HOST/EMPTY_DATABASE

It needs pg_dump. The keys in the files were made for them, and open nothing else.
"""

import json
import lzma
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
from app.engine.capture import encode_roi
from app.synthetic.palm import generate_palm

FOLDER = Path(__file__).with_name("release-0.1.0")
PALMS = {"alice-left": 1, "alice-right": 2, "zoe": 3, "framed": 4, "erased": 5}


def shot(palm, number):
    return encode_roi(generate_palm(PALMS[palm], number))


def in_two_frames(palm, number):
    """The release cuts one frame off at enrolment, and its import would cut off the other."""
    inner = np.pad(generate_palm(PALMS[palm], number), 50)
    return encode_roi(np.pad(inner, ((0, 0), (40, 40)), constant_values=200))


@contextmanager
def serve(url, folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    settings = {"DATABASE_URL": url, "DATA_DIR": folder, "RETRAIN_DELAY_SECONDS": "3600"}
    environment = os.environ | {f"PALMID_{name}": value for name, value in settings.items()}
    server = subprocess.Popen(
        [sys.executable, "-P", "-m", "app.cli", "serve", f"--port={port}"], env=environment
    )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client:
            while server.poll() is None and not is_ready(client):
                time.sleep(0.2)
            key = next(Path(folder).glob("*.admin-key")).read_text().strip()
            client.headers["Authorization"] = f"Bearer {key}"
            client.event_hooks = {"response": [httpx.Response.raise_for_status]}
            yield client, key
    finally:
        server.terminate()
        server.wait()


def is_ready(client):
    with suppress(httpx.TransportError):
        return client.get("/health/ready").is_success


def fill(client, admin_key):
    """Use the site for a while, and return what it then says of itself."""

    def enrol(subject_id, *images, **fields):
        files = [("images", image) for image in images]
        client.post("/enroll", data={"subject_id": subject_id, "kind": "roi", **fields}, files=files)

    metadata = '{"name": "Alice Générée", "floors": [1, 2.5, null], "staff": true}'
    enrol("alice", shot("alice-left", 0), shot("alice-left", 1), hand="left", metadata=metadata)
    enrol("alice", shot("alice-right", 0), hand="right", new_palm="true")
    enrol("Zoë 100%", shot("zoe", 0), shot("zoe", 1))
    enrol("framed", shot("framed", 0))
    enrol("framed", in_two_frames("framed", 1), force="true")
    enrol("erased", shot("erased", 0))
    client.delete("/subjects/erased")
    door, lost = (
        client.post("/keys", json={"name": n, "scopes": ["identify"]}).json() for n in ("door", "lost")
    )
    client.delete(f"/keys/{lost['id']}")
    job = client.post("/train", json={"subspaces": 4}).json()
    while client.get(f"/jobs/{job['id']}").json()["status"] != "succeeded":
        time.sleep(0.2)
    for palm in ("zoe", "erased"):
        client.post(
            "/identify", files={"image": shot(palm, 5)}, headers={"Authorization": f"Bearer {door['key']}"}
        )
    export = client.get("/export").content
    lists = {name: client.get(f"/{name}").json()["items"] for name in ("subjects", "keys", "jobs", "audit")}
    return export, {"secrets": {"admin": admin_key, "door": door["key"], "lost": lost["key"]}, **lists}


def main(postgres_url):
    answers = {}
    with tempfile.TemporaryDirectory() as folder:
        with serve(f"sqlite:///{folder}/gallery.db", folder) as site:
            export, answers["sqlite"] = fill(*site)
        (FOLDER / "sqlite.db.xz").write_bytes(lzma.compress(Path(folder, "gallery.db").read_bytes()))
    with tempfile.TemporaryDirectory() as folder, serve(postgres_url, folder) as site:
        _, answers["postgresql"] = fill(*site)
    dump = subprocess.check_output(["pg_dump", "--no-owner", "--no-privileges", "--inserts", postgres_url])
    (FOLDER / "postgresql.sql.xz").write_bytes(lzma.compress(dump))
    (FOLDER / "export.zip").write_bytes(export)
    (FOLDER / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")
    for palm in PALMS:
        (FOLDER / f"generated-{palm}.png").write_bytes(shot(palm, 5))


if __name__ == "__main__":
    main(sys.argv[1])
