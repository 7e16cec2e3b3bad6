"""What only `palmid.open` meets."""

import pydoc
import subprocess
import sys

import pytest

import palmid
from tests.live import environment, palm_png
from tests.replicas import shots, sqlite_only

HOST_PROGRAM = """
import gc, logging, os, signal, sys, threading
import palmid

loaded = {"numpy", "numba", "cv2", "fastapi", "sqlalchemy", "pydantic", "sklearn"} & set(sys.modules)
assert not loaded, loaded
palmid.connect("http://127.0.0.1", "key").close()
loaded = {"numpy", "numba", "cv2", "fastapi", "sqlalchemy", "PIL"} & set(sys.modules)
assert not loaded, loaded

import cv2, scipy.linalg, threadpoolctl
from palmid.synthetic.hand import generate_hand

def state():
    pools = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    signals = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    logs = logging.root.level, list(logging.root.handlers), cv2.utils.logging.getLogLevel()
    return pools, cv2.getNumThreads(), gc.get_freeze_count(), signals, logs, os.nice(0), dict(os.environ)

threadpoolctl.threadpool_limits(2)
cv2.setNumThreads(2)
before = state()
with palmid.open("gallery.db", retrain_delay_seconds=3600) as gallery:
    gallery.enroll("alice", "0.png")
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    found = gallery.identify("../1.png")
    os.chdir("..")
    assert gallery.inspect(generate_hand(1).astype("uint16") * 256).kind == "hand"
    assert state() == before, (state(), before)
assert threading.active_count() == 1, threading.enumerate()
assert "fastapi" not in sys.modules
print(found.subject_id, found.candidates[0].votes)

palmid.open("gallery.db", train=False).verify("alice", "1.png")
"""


@pytest.mark.slow
def test_a_program_gets_votes_at_once_and_is_left_as_it_was(tmp_path):
    for shot in range(2):
        (tmp_path / f"{shot}.png").write_bytes(palm_png(1, shot))
    command = [sys.executable, "-c", HOST_PROGRAM]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment(), capture_output=True, text=True, check=False
    )
    assert (done.stdout, done.stderr) == ("alice 500\n", "")
    assert not list(tmp_path.glob("*.admin-key"))
    with palmid.open(tmp_path / "gallery.db", train=False) as gallery:
        assert next(gallery.audit()).action == "verify"  # Though the program never closed that gallery.


def test_it_shares_a_gallery_with_a_running_server(site, opened):
    gallery = opened()
    site.enrol("alice", 1)
    gallery.enroll("bob", shots(2, 0, 1))
    assert (site.who(2), gallery.identify(palm_png(1, 5)).subject_id) == ("bob", "alice")
    assert site.offer("twin", shots(2, 3)).json()["code"] == "duplicate_palm"
    site.work()
    here = gallery.identify(palm_png(2, 5))
    assert here.subspaces == 500
    assert here.model_dump(exclude_unset=True) == site.send("/identify", palm_png(2, 5)).json()
    gallery.delete_subject("alice")
    site.client.delete("/subjects/bob")
    assert (site.who(1), gallery.identify(palm_png(2, 5)).subject_id) == (None, None)
    gallery.close()
    actions = [entry["action"] for entry in site.get("/audit", actor="operator")["items"]]
    assert actions == ["identify", "delete_subject", "identify", "identify", "enroll"]


@sqlite_only
def test_a_failed_first_training_is_waited_for_once(opened, monkeypatch):
    monkeypatch.setattr("palmid.runtime.trainer.CHILD", (sys.executable, "-c", "input()"))
    monkeypatch.setattr("palmid.runtime.trainer.MAX_ATTEMPTS", 1)
    gallery = opened(train=True, retrain_delay_seconds=3600)
    assert not gallery.identify(palm_png(1))
    gallery.enroll("alice", palm_png(1))
    assert [gallery.identify(palm_png(1, shot)).subject_id for shot in (1, 2)] == ["alice", "alice"]
    assert [job.status for job in gallery.jobs()] == ["failed"]


def test_it_opens_the_servers_database_by_default_and_any_path_as_it_is(tmp_path, monkeypatch):
    monkeypatch.setenv("PALMID_DATA_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    palmid.open(train=False).close()
    palmid.open("50%25 staff?.db", train=False).close()
    assert {file.name for file in tmp_path.glob("*.db")} == {"palmid.db", "50%25 staff?.db"}


def test_what_cannot_be_opened_is_named_and_left_alone(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("This is no database. " * 100)
    for database, settings, words in (
        (notes, {}, "not a database"),
        (tmp_path, {}, "database"),
        ("mysql://127.0.0.1/palms", {}, "sqlite:///PATH"),
        (tmp_path / "new.db", {"fpir": 2}, "fpir: "),
        (tmp_path / "new.db", {"fpri": 1e-6}, "fpri: "),
    ):
        with pytest.raises(palmid.RefusalError, match=words):
            palmid.open(database, **settings)
    assert (list(tmp_path.iterdir()), notes.read_text()) == ([notes], "This is no database. " * 100)


def test_help_needs_no_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "palmid.subspace.estimators", None)
    assert "connect(" in pydoc.plain(pydoc.render_doc(palmid))
