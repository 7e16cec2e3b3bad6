from importlib.metadata import version
from pathlib import Path

from PIL import Image

from palmid.capture import encode_roi
from palmid.synthetic.hand import generate_hand
from tests.cli.files import shots, write


def test_version(palmid):
    assert palmid("--version").out == f"palmid {version('palmid')}\n"


def test_compare_needs_no_server(palmid):
    first, second = shots("a", 1, range(2))
    same, different = (
        palmid("compare", first, second),
        palmid("compare", first, *shots("b", 2, [0]), "--json"),
    )
    assert (same.code, same.out[:13]) == (0, "Match (score ")
    assert (different.code, different.json["decision"]) == (3, "no_match")
    refused = palmid("compare", first, write("cut.png", b"\x89PNG"))
    assert (refused.code, refused.err[:16]) == (4, "Error: cut.png: ")


def test_inspect_saves_a_roi_that_matches_its_hand(palmid):
    hand = write("hand.png", encode_roi(generate_hand(1)))
    assert palmid("inspect", hand, "--roi", hand).code == 2
    found = palmid("inspect", hand, "--roi", "roi.png")
    assert (found.code, found.out[:24]) == (0, "Acceptable: a whole hand")
    assert Path("roi.png").stat().st_mode & 0o077 == 0
    assert palmid("compare", hand, "roi.png").code == 0


def test_inspect_says_what_is_wrong(palmid):
    Image.new("L", (128, 128)).save("dark.png")
    found = palmid("inspect", "dark.png", "--kind", "roi")
    assert found.code == 4 and "(too_dark)" in found.out


def test_verify(palmid, server):
    server.enrol("alice", 1)
    own, other = shots("a", 1, [5]) + shots("b", 2, [5])
    codes = [
        palmid("verify", *arguments).code for arguments in (("alice", own), ("alice", other), ("bob", own))
    ]
    assert codes == [0, 3, 4]
