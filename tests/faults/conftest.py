import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.faults.support import UNPRIVILEGED
from tests.live import free_port, program


class Cluster:
    """A PostgreSQL server that a test may crash."""

    def __init__(self, programs, folder):
        self._programs, self.folder, self.port = programs, folder, free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def start(self, options=""):
        self.run(
            "pg_ctl",
            "start",
            "--log=log",
            f"--options=-h 127.0.0.1 -p {self.port} -k {self.folder} {options}",
        )

    def stop(self, mode):
        self.run("pg_ctl", "stop", f"--mode={mode}")

    @contextmanager
    def frozen(self):
        """Its connections stay open, and new ones are accepted, but nothing is answered."""
        parent = psutil.Process(int((self.folder / "data/postmaster.pid").read_text().split()[0]))
        parent.suspend()
        with ExitStack() as thaw:
            thaw.callback(parent.resume)
            for child in parent.children():
                with suppress(psutil.NoSuchProcess):
                    child.suspend()
                    thaw.callback(child.resume)
            yield

    def run(self, name, *arguments):
        command = [program(f"{self._programs}/{name}"), "--pgdata=data", *arguments]
        subprocess.run(command, cwd=self.folder, user=UNPRIVILEGED, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture
def new_folder():
    """Makes folders that a server can use, which pytest's own are not."""
    with ExitStack() as stack:

        def make():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            if UNPRIVILEGED:
                shutil.chown(folder, UNPRIVILEGED)
            return folder

        yield make


@pytest.fixture
def new_cluster(postgres, new_folder):
    """Made with the programs of the tests' shared server."""
    programs = postgres.exec_driver_sql("SELECT setting FROM pg_config WHERE name = 'BINDIR'").scalar_one()
    made = []
    yield lambda: made.append(Cluster(programs, new_folder())) or made[-1]
    for cluster in made:
        with suppress(subprocess.CalledProcessError):  # A test may leave it down.
            cluster.stop("immediate")


@pytest.fixture
def cluster(new_cluster):
    cluster = new_cluster()
    cluster.run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync")
    cluster.start()
    return cluster


@pytest.fixture
def certificate(new_folder):
    """The files of a self-signed certificate for 127.0.0.1, and of its key."""
    folder = new_folder()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -out tls.pem -keyout tls.key"
    names = ["-subj", "/CN=palmid tests", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = [program("openssl"), *request.split(), *names]
    subprocess.run(command, cwd=folder, user=UNPRIVILEGED, check=True, capture_output=True)
    return folder / "tls.pem", folder / "tls.key"
