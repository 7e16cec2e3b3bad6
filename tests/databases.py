import os
import secrets
from contextlib import ExitStack

import pytest
from sqlalchemy import create_engine, make_url

from tests.live import unavailable
from tests.replicas import run_replica


@pytest.fixture
def postgres():
    """A connection to the server on which tests make their databases."""
    if not (url := os.environ.get("PALMID_TEST_POSTGRES")):
        unavailable("PALMID_TEST_POSTGRES is not set")
    engine = create_engine(url, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        yield connection
    engine.dispose()


def as_if_large(monkeypatch):
    """Have a few palms take the paths of a gallery that outgrows the caches."""
    monkeypatch.setattr("palmid.runtime.cache.LIMIT", 1)
    monkeypatch.setattr("palmid.storage.key_pages.SIZE", 2)


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/gallery.db"
        return
    server, name = request.getfixturevalue("postgres"), f"palmid_{secrets.token_hex(6)}"
    server.exec_driver_sql(f"CREATE DATABASE {name}")
    yield make_url(server.engine.url).set(database=name).render_as_string(hide_password=False)
    server.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def start(database_url, tmp_path):
    """Starts one more replica on the test's database, with the given settings."""
    with ExitStack() as stack:
        place = {"database_url": database_url, "data_dir": tmp_path}
        yield lambda **settings: stack.enter_context(run_replica(**place | settings))


@pytest.fixture
def site(start):
    return start()
