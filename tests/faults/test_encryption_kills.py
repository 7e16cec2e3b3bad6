"""`kill -9` at each stage of turning encryption on, rotating the key and restoring; and the commands."""

import signal
import subprocess
import sys
import zipfile

import pytest

import palmid
from palmid.runtime.setup import open_database
from palmid.settings import Settings
from tests.live import PALMID, environment, palm_png
from tests.protection import KEY, NEW_KEY, REMARK, contents, fill
from tests.replicas import run_replica, shots

# Runs the command line, and dies when the named function is called for the nth time.
DYING = """
import os, sys
from pkgutil import resolve_name
from palmid.cli import main

module, name, calls = resolve_name(sys.argv.pop(1)), sys.argv.pop(1), iter(range(int(sys.argv.pop(1)) - 1))
original = getattr(module, name)

def die(*arguments, **options):
    if next(calls, None) is None:
        os.kill(os.getpid(), 9)
    return original(*arguments, **options)

setattr(module, name, die)
main()
"""
MIDWAY = ("palmid.storage.rekeying", "_rewrite", "5")
COMMITTED = ("palmid.storage.rekeying", "purge", "1")  # The files have yet to be rewritten.
RESTORING = ("palmid.storage.backups", "_count_on", "12")


def run(settings, *arguments, dying=None, answer=""):
    command = [sys.executable, "-c", DYING, *dying] if dying else PALMID
    done = subprocess.run(
        [*command, *arguments], env=environment(**settings), input=answer, capture_output=True, text=True
    )
    assert not dying or done.returncode == -signal.SIGKILL, done.stderr
    return done


def test_no_kill_loses_a_palm_or_leaves_a_plain_byte(database_url, tmp_path):
    place = {"database_url": database_url, "data_dir": tmp_path}
    with run_replica(**place) as site:
        fill(site)
        before = contents(site)
    first, second = {"encryption_key": KEY}, {"encryption_key": NEW_KEY, "old_encryption_keys": KEY}
    for former, keys in (({}, first), (first, second)):
        run(place | keys, "worker", dying=MIDWAY)
        open_database(Settings(**place | former)).close()  # Nothing has happened yet.
        run(place | keys, "worker", dying=COMMITTED)
    with run_replica(**place, encryption_key=NEW_KEY) as site:
        assert contents(site) == before
        assert site.sql("SELECT leftovers FROM encryption") == [(False,)]
        files = b"".join(file.read_bytes() for file in tmp_path.glob("gallery.db*"))
        assert REMARK.encode() not in files and b"IDAT" not in files


def test_the_commands_of_an_encrypted_site(tmp_path):
    settings, file = {"data_dir": tmp_path, "encryption_key": KEY}, tmp_path / "backup"
    with palmid.open(**settings) as gallery:
        gallery.enroll("alice", shots(1, 0, 1))
        gallery.enroll("bob", shots(2, 0, 1))
        assert gallery.train(subspaces=4).model_version  # In a child process, which needs the key too.
        assert run(settings, "backup", file).stdout.endswith(", encrypted.\n")
        gallery.export(tmp_path / "bob.zip", subject_id="bob")
        gallery.delete_subject("bob")
        gallery.enroll("carol", shots(3, 0, 1))

        def names():
            return [gallery.identify(palm_png(identity, 5)).subject_id for identity in (1, 2, 3)]

        assert run(settings, "restore", file, answer="n\n").returncode == 1
        run(settings, "restore", file, "--yes", dying=RESTORING)
        assert names() == ["alice", None, "carol"]
        assert list(tmp_path.glob("*.scratch"))
        open_database(Settings(**settings)).close()
        assert not list(tmp_path.glob("*.scratch"))
        assert "1 subject erased" in run(settings, "restore", file, "--yes").stdout
        assert names() == ["alice", None, None]

        assert run(settings, "decrypt", tmp_path / "bob.zip", tmp_path / "plain.zip").returncode == 0
        with zipfile.ZipFile(tmp_path / "plain.zip") as plain:
            assert plain.read("subjects/1/palm1-1.png") == palm_png(2)
        assert gallery.import_archive(tmp_path / "bob.zip", undo_erasures=True).added == 2
        assert names() == ["alice", "bob", None]
    refused = run({"data_dir": tmp_path}, "serve", "--port=0")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    with pytest.raises(palmid.RefusalError, match="PALMID_ENCRYPTION_KEY is not set"):
        palmid.open(data_dir=tmp_path)
