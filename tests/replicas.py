"""Replicas that run in this process, each on a loopback port: real HTTP without a process's start-up."""

import base64
import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import pytest
import uvicorn
from fastapi import FastAPI

from palmid.api.connections import impatient_http
from palmid.api.main import create_app
from palmid.runtime import training_run
from palmid.runtime.trainer import Trainer
from palmid.settings import Settings
from tests.live import Server, palm_png

ADMIN_KEY = "an admin key for the tests"

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@dataclass(frozen=True)
class Replica(Server):
    app: FastAPI

    @property
    def service(self):
        return self.app.state.gate.service

    def send(self, path, image, key=None, **fields):
        return self.client.post(path, data=fields, files={"image": image}, headers=bearer(key))

    def who(self, identity):
        return self.send("/identify", palm_png(identity, 5)).raise_for_status().json()["subject_id"]

    def offer(self, subject_id, images, key=None, **fields):
        files = [("images", image) for image in images]
        data = {"subject_id": subject_id, **fields}
        return self.client.post("/enroll", data=data, files=files, headers=bearer(key))

    def get(self, path, key=None, **parameters):
        return self.client.get(path, params=parameters, headers=bearer(key)).raise_for_status().json()

    def change(self, subject_id, key=None, /, **fields):
        return self.client.patch(f"/subjects/{subject_id}", json=fields, headers=bearer(key))

    def trainer(self):
        return Trainer(self.service.database, self.service.settings)

    def work(self):
        """Do here what a trainer's child process would. Return the job, or None if none was due."""
        if job := self.trainer().claim():
            training_run.run(self.service.database, job)
            return self.get(f"/jobs/{job.id}")
        return None

    def sql(self, statement):
        with self.service.database.write() as connection:
            result = connection.exec_driver_sql(statement)
            return result.all() if result.returns_rows else None

    def begin_upload(self, length, key=ADMIN_KEY):
        """A connection that has sent the headers of an /identify, and none of its body."""
        connection = socket.create_connection(("127.0.0.1", httpx.URL(self.url).port), timeout=30)
        head = f"Host: x\r\nAuthorization: Bearer {key}\r\nContent-Length: {length}\r\n"
        connection.sendall(f"POST /identify HTTP/1.1\r\n{head}\r\n".encode())
        return connection


@contextmanager
def run_replica(**settings):
    defaults = {"admin_key": ADMIN_KEY, "workers": 1, "train": False, "retrain_delay_seconds": 0}
    app = create_app(Settings(**defaults | settings))
    service = app.state.gate.service
    server = uvicorn.Server(uvicorn.Config(app, http=impatient_http(60), log_config=None, ws="none"))
    with socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            eventually(lambda: server.started and service.ready)
            options = {"headers": bearer(ADMIN_KEY), "timeout": 60, "trust_env": False}
            with httpx.Client(base_url=url, **options) as client:
                yield Replica(url, ADMIN_KEY, None, None, client, app)
        finally:
            server.should_exit = True
            thread.join()


def eventually(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def bearer(key):
    return {"Authorization": f"Bearer {key}"} if key else {}


def shots(identity, *numbers):
    return [palm_png(identity, shot) for shot in numbers]


def as_text(image):
    return base64.b64encode(image).decode()


def fault(reply):
    """The status and code of a problem, which must be a well-formed one."""
    assert reply.headers["content-type"] == "application/problem+json", reply.text
    assert reply.json()["status"] == reply.status_code
    assert reply.status_code not in (429, 503) or int(reply.headers["retry-after"]) >= 1
    return reply.status_code, reply.json()["code"]
