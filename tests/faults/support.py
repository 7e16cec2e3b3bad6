"""Clients that keep a server busy while something goes wrong."""

import os
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

from tests.live import palm_png
from tests.replicas import eventually

# PALMID_TEST_SOAK=1 gives 100 kills, and 20,000 requests with 20 retrainings. That takes 15 minutes.
SOAK = bool(os.environ.get("PALMID_TEST_SOAK"))
UNPRIVILEGED = "nobody" if os.geteuid() == 0 else None  # PostgreSQL and PgBouncer refuse to run as root.


@cache
def probe(identity):
    return {"image": palm_png(identity, 5)}


def identify(server, identity):
    return server.client.post("/identify", files=probe(identity))


def who(server, identity):
    return identify(server, identity).raise_for_status().json()["subject_id"]


def offer(server, identity):
    """Enrol two shots of a generated palm, under its number."""
    images = [("images", palm_png(identity, shot)) for shot in range(2)]
    return server.client.post("/enroll", data={"subject_id": str(identity)}, files=images)


@contextmanager
def listening(command, port, **options):
    """Run a server, from when it takes connections on this port."""

    def answers():
        assert process.poll() is None, f"{command[0]} has ended"
        with socket.socket() as connection:
            return connection.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, **options) as process:
        try:
            eventually(answers)
            yield process
        finally:
            process.kill()


@contextmanager
def repeating(*steps):
    """Repeat each step in a thread of its own until the block ends. A step's failure is raised then."""
    done = threading.Event()

    def repeat(step):
        while not done.is_set():
            step()

    with ThreadPoolExecutor(len(steps)) as pool:
        threads = [pool.submit(repeat, step) for step in steps]
        try:
            yield lambda: not any(thread.done() for thread in threads)
        finally:
            done.set()
    for thread in threads:
        thread.result()
