"""What is opened, and what is refused at the start."""

import lzma
import re
import sqlite3
from contextlib import closing

import pytest

from palmid.runtime.setup import open_database
from palmid.settings import Settings
from palmid.storage.database import Database, SetupError
from tests.examples import CHECKOUT


@pytest.mark.parametrize("name", ["a%20b", "what?", "a?b=c", "no. #1", "100%", "Zoë: @ & 手"])
def test_the_database_is_in_the_data_folder_whatever_its_name(tmp_path, name):
    with closing(open_database(Settings(data_dir=tmp_path / name))):
        assert [*tmp_path.iterdir()] == [tmp_path / name]
    with closing(sqlite3.connect(tmp_path / name / "palmid.db")) as database:
        assert database.execute("SELECT subjects FROM state").fetchall() == [(0,)]


def test_a_url_that_would_open_another_file_is_refused(tmp_path):
    with pytest.raises(SetupError, match="%3F"):
        Database(f"sqlite:///{tmp_path}/what?/palmid.db")
    assert not [*tmp_path.iterdir()]


def test_an_old_sqlite_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(SetupError, match=r"SQLite 3\.35"):
        Database(f"sqlite:///{tmp_path}/palmid.db")


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf8_is_refused_by_name(postgres, tmp_path, encoding):
    name = f"palmid_{abs(hash(tmp_path))}"
    postgres.exec_driver_sql(f"CREATE DATABASE {name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
    try:
        with pytest.raises(SetupError, match=f"encoding is {encoding}"):
            url = postgres.engine.url.set(database=name).render_as_string(hide_password=False)
            open_database(Settings(database_url=url, data_dir=tmp_path))
    finally:
        postgres.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.mark.parametrize(("name", "former"), [("a%20b", "a b/palmid.db"), ("c?d", "c")])
def test_a_gallery_that_the_first_release_kept_elsewhere_is_not_left_behind(tmp_path, name, former):
    old, new = tmp_path / former, tmp_path / name / "palmid.db"
    old.parent.mkdir(exist_ok=True)
    old.write_bytes(lzma.decompress((CHECKOUT / "tests/upgrade/release-0.1.0/sqlite.db.xz").read_bytes()))
    for _ in range(2):
        with pytest.raises(SetupError, match=re.escape(f"gallery in {old}. ")):
            open_database(Settings(data_dir=new.parent))
    new.parent.mkdir()
    old.rename(new)
    with closing(open_database(Settings(data_dir=new.parent))) as database, database.connect() as connection:
        assert connection.exec_driver_sql("SELECT subjects FROM state").scalar()
