import os
import shutil
import subprocess
import tempfile
from contextlib import suppress

import pytest

from tests.live import free_port, program


class Cluster:
    """A PostgreSQL server that a test may crash."""

    def __init__(self, programs, folder):
        self._programs, self._folder, self._port = programs, folder, free_port()
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        self.url = f"postgresql://postgres@127.0.0.1:{self._port}/postgres"
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync")

    def start(self):
        self._run("pg_ctl", "start", "--log=log", f"--options=-h 127.0.0.1 -p {self._port} -k {self._folder}")

    def stop(self, mode):
        self._run("pg_ctl", "stop", f"--mode={mode}")

    def _run(self, name, *arguments):
        command = [program(f"{self._programs}/{name}"), "--pgdata=data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture
def cluster(postgres):
    """Made with the programs of the tests' shared server, which has pgvector."""
    programs = postgres.exec_driver_sql("SELECT setting FROM pg_config WHERE name = 'BINDIR'").scalar_one()
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(programs, folder)
        cluster.start()
        yield cluster
        with suppress(subprocess.CalledProcessError):  # A test that fails may leave it down.
            cluster.stop("immediate")
