"""A real `palmid serve` process on a free loopback port."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest

from palmid.capture import encode_roi
from palmid.synthetic.palm import generate_palm

PALMID = (sys.executable, "-m", "palmid.cli")
START_SECONDS = 300  # A first start compiles the kernels, perhaps on a busy machine.


@dataclass(frozen=True)
class Server:
    url: str
    key: str
    process: subprocess.Popen
    log: Path
    client: httpx.Client  # Sends the admin key.

    @property
    def pid(self):
        return self.process.pid

    def enrol(self, subject_id, identity, **fields):
        """Enrol the first two shots of a generated palm."""
        images = [("images", palm_png(identity, shot)) for shot in range(2)]
        reply = self.client.post("/enroll", data={"subject_id": subject_id, **fields}, files=images)
        return reply.raise_for_status().json()

    def train(self, **recipe):
        job_id = self.client.post("/train", json=recipe).raise_for_status().json()["id"]
        while (job := self.client.get(f"/jobs/{job_id}").json())["status"] in ("queued", "running"):
            time.sleep(0.1)
        assert job["status"] == "succeeded", job
        return job

    def empty(self):
        while subjects := self.client.get("/subjects").json()["items"]:
            for subject in subjects:
                self.client.delete(f"/subjects/{quote(subject['subject_id'])}").raise_for_status()

    def new_key(self, *scopes, **fields):
        reply = self.client.post("/keys", json={"name": secrets.token_hex(4), "scopes": scopes, **fields})
        return reply.raise_for_status().json()

    def kill(self):
        """`kill -9` the server and every process that it started."""
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()


def palm_png(identity, shot=0):
    return encode_roi(generate_palm(identity, shot))


def program(name):
    """The path of a program that a test needs."""
    return shutil.which(name) or unavailable(f"{name} is not on PATH")


def unavailable(reason):
    """Skip a test that lacks something. CI has everything, so there it fails."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def environment(**settings):
    """This process's environment, with the given settings as its only PALMID_* variables."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PALMID_")}
    return inherited | {f"PALMID_{name.upper()}": str(value) for name, value in settings.items()}


@contextmanager
def serve(folder, *, command=PALMID, port=None, **settings):
    """Serve from `folder`, ready for requests. Settings go by name: `database_url=...`.

    The gallery is `folder/gallery.db` unless told otherwise, so the same folder again is a restart.
    """
    place = {"database_url": f"sqlite:///{folder}/gallery.db", "data_dir": folder}
    settings = {**place, "admin_key": secrets.token_hex(), "workers": 1, **settings}
    port = port or free_port()
    url, key, log = f"http://127.0.0.1:{port}", settings["admin_key"], Path(folder, f"serve-{port}.log")
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "serve", "--port", str(port)],
            env=environment(**settings),
            cwd=folder,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    headers = {"Authorization": f"Bearer {key}"}
    with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client:
        server = Server(url, key, process, log, client)
        try:
            _wait_until_ready(server)
            yield server
        finally:
            server.kill()


def _wait_until_ready(server):
    deadline = time.monotonic() + START_SECONDS
    while server.process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if server.client.get("/health/ready").is_success:
                return
        time.sleep(0.1)
    raise RuntimeError(f"The server did not become ready:\n{server.log.read_text()[-4000:]}")
