"""Text as Windows writes and reads it."""

import io
import subprocess
import zipfile
from codecs import BOM_UTF8

import pytest

from palmid.files.archive import Archive, ArchiveError
from tests.live import PALMID, environment
from tests.replicas import run_replica

NAME = "Łukasz 手"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with run_replica(data_dir=tmp_path_factory.mktemp("encodings")) as site:
        site.enrol(NAME, 1)
        yield site


def edited_export(site, edit):
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(site.client.get("/export").content)) as old,
        zipfile.ZipFile(file, "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)) if name.endswith(".json") else old.read(name))
    return Archive(file)


def test_a_name_reaches_a_pipe_whatever_the_code_page(site):
    variables = environment(url=site.url, key=site.key) | {"PYTHONIOENCODING": "cp1252"}
    assert NAME.encode() in subprocess.check_output([*PALMID, "subjects", "list"], env=variables)


def test_an_export_may_have_been_saved_by_notepad(site):
    archive = edited_export(site, lambda text: BOM_UTF8 + text.replace(b"\n", b"\r\n"))
    assert [subject.details["subject_id"] for subject in archive] == [NAME]


def test_a_slip_in_an_edited_export_is_named(site):
    with pytest.raises(ArchiveError, match=r"subjects/1 is damaged\. subject_id: Field required"):
        list(edited_export(site, lambda text: text.replace(b"subject_id", b"id")))
