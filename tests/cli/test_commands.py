import io
import subprocess
import sys

import pytest

from palmid.cli.terminal import plain
from tests.cli.files import shots, write
from tests.live import PALMID, environment, free_port


def test_enrol_train_and_identify(palmid, server):
    *enrolled, probe = shots("a", 1, range(3))
    assert palmid("enroll", "alice", *enrolled, "--hand", "Left").out == "Enrolled alice: 2 new samples.\n"
    assert "rss on 1 palm" in palmid("train", "--set", "subspaces=50").out
    found = palmid("identify", probe)
    assert (found.code, found.out.split()[:2]) == (0, ["Match:", "alice"])
    candidate = palmid("identify", probe, "--json").json["candidates"][0]
    assert (candidate["hand"], candidate["votes"]) == ("left", 50)
    stranger = palmid("identify", *shots("s", 2, [0]))
    assert (stranger.code, stranger.out[:8]) == (3, "No match")


def test_a_device_key_works_until_it_is_revoked(palmid, server, monkeypatch):
    server.enrol("alice", 1)
    probe = shots("a", 1, [5])[0]
    key = palmid("keys", "create", "door", "--scope", "identify").out.strip()
    listed = palmid("keys", "list", "--json")
    assert key not in listed.out + palmid("keys", "list").out
    with monkeypatch.context() as device:
        device.setenv("PALMID_KEY", key)
        assert palmid("identify", probe).out.splitlines()[0] == "Match: alice"
        assert palmid("subjects", "list").code == 5
    assert palmid("keys", "revoke", next(one["id"] for one in listed.json if one["name"] == "door")).code == 0
    monkeypatch.setenv("PALMID_KEY", key)
    assert palmid("identify", probe).code == 5


def test_a_refusal_names_the_file(palmid, server):
    refused = palmid("enroll", "alice", *shots("a", 1, [0]), write("cut.png", b"\x89PNG"), "--json")
    assert (refused.code, refused.json["code"]) == (4, "unreadable_image")
    assert refused.err.startswith("Error: cut.png: ")
    assert palmid("subjects", "list", "--json").json == []


def test_subjects_are_listed_shown_and_deleted(palmid, server, monkeypatch):
    odd = "[red]50% é?#"
    server.enrol(odd, 1, metadata='{"note": "\\u009b31m[/]\\u202e"}')
    server.enrol("bob", 2)
    listed = palmid("subjects", "list", "50%").out
    assert odd in listed and r"\x9b31m[/]\u202e" in listed and "bob" not in listed
    assert palmid("subjects", "show", odd, "--json").json["subject_id"] == odd
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    assert palmid("subjects", "delete", odd).code == 1
    assert palmid("subjects", "delete", odd, "--yes").code == 0
    assert palmid("subjects", "show", odd).code == 4
    assert [one["subject_id"] for one in palmid("subjects", "list", "--json").json] == ["bob"]


@pytest.mark.parametrize("subject_id", ["", ".", "..", "bob/samples/1", "../keys/1"])
def test_an_id_never_leads_to_another_route(palmid, server, subject_id):
    sample = server.enrol("bob", 2)["sample_ids"][0]
    subject_id = subject_id.replace("samples/1", f"samples/{sample}")
    assert palmid("subjects", "show", subject_id).code == 4
    assert palmid("subjects", "delete", subject_id, "--yes").code == 4
    assert len(server.client.get("/subjects/bob").json()["palms"][0]["samples"]) == 2


@pytest.mark.parametrize(
    ("variable", "value", "code"),
    [
        ("PALMID_KEY", "", 5),
        ("PALMID_KEY", "sec\nret", 5),
        ("PALMID_KEY", "secret", 5),
        ("PALMID_URL", "x", 1),
    ],
)
def test_a_wrong_environment_gets_one_line(palmid, server, monkeypatch, variable, value, code):
    monkeypatch.setenv(variable, value)
    failed = palmid("subjects", "list")
    assert (failed.code, failed.out, len(failed.err.splitlines())) == (code, "", 1)
    assert "secret" not in failed.err


def test_a_stopped_server_is_a_failure_and_not_a_no_match(palmid, server, monkeypatch):
    monkeypatch.setenv("PALMID_URL", f"http://127.0.0.1:{free_port()}")
    failed = palmid("identify", *shots("a", 1, [0]), "--json")
    assert (failed.code, failed.json["code"]) == (1, "connection_failed")


def test_control_characters_are_spelt_out_and_scripts_are_kept():
    assert plain("a\x1b[2J\r\n\udcff") == r"a\x1b[2J\r\n\udcff"
    name = "Zoë 李\u3000\u0645\u06cc\u200c\u0631"
    assert plain(name) == name


def test_the_command_starts_without_the_heavy_libraries():
    loaded = subprocess.check_output(
        [sys.executable, "-c", "import sys, palmid.cli; print(*sys.modules)"], text=True
    )
    assert not {"numpy", "numba", "cv2", "fastapi", "sqlalchemy", "pydantic", "PIL"} & set(loaded.split())


def test_asking_for_training_loads_no_kernels(server):
    program = (
        "import atexit, sys, palmid.cli; atexit.register(lambda: print(*sys.modules)); palmid.cli.main()"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program, "train", "--no-wait"], text=True)
    assert loaded.startswith("Job ")
    assert not {"numpy", "numba", "cv2", "fastapi", "sqlalchemy", "PIL"} & set(loaded.split())


def test_serving_on_a_taken_port_says_so_in_one_line(server, tmp_path):
    command = [*PALMID, "serve", "--port", server.url.rpartition(":")[2]]
    settings = environment(database_url=f"sqlite:///{tmp_path}/unused.db")
    done = subprocess.run(command, env=settings, capture_output=True, text=True, timeout=60, check=False)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "already in use" in line and "--port" in line
