import os
from collections import Counter

import pytest
from PIL import Image

from palmid.evaluation.errors import EvaluationError
from palmid.evaluation.layouts import find_shots
from palmid.evaluation.protocol import Accepted, Plan, Refused, Split
from palmid.files.folders import read_tree


@pytest.fixture
def find(tmp_path, write_palms):
    def find(names, pattern=None, inside=""):
        return find_shots(write_palms(tmp_path, dict.fromkeys(names, b"")) / inside, pattern)

    return find


@pytest.mark.parametrize(
    ("layout", "files"),
    [
        (
            "tongji",
            {
                "session1/00001.bmp": ("1", "1"),
                "session1/00010.bmp": ("1", "1"),
                "session2/00010.bmp": ("1", "2"),
                "session1/00011.bmp": ("2", "1"),
                "session2/06000.bmp": ("600", "2"),
            },
        ),
        ("polyu", {"PolyU_001_F_01.bmp": ("001", "F"), "PolyU_001_S_01.BMP": ("001", "S")}),
        ("polyu-ms", {"NIR/001/1_06_s.bmp": ("001", "1"), "NIR/001/2_01_s.bmp": ("001", "2")}),
        ("iitd", {"Left Hand/001_1.JPG": ("001 left", ""), "Right Hand/001_1.JPG": ("001 right", "")}),
        (
            "iitd",
            {"Segmented/Left/001_1.bmp": ("001 left", ""), "Segmented/Left/002_1.bmp": ("002 left", "")},
        ),
        ("casia", {"0001/0001_m_l_01.jpg": ("0001 l", ""), "0001/0001_m_r_01.jpg": ("0001 r", "")}),
        ("folders", {"ann/shot2.png": ("ann", ""), "ann/shot10.png": ("ann", ""), "bo/2_1.tif": ("bo", "2")}),
        ("folders", {"al/Left/1.png": ("al left", ""), "al/right/2_1.png": ("al right", "2")}),
        ("folders", {"al/left/1.png": ("al left", ""), "bo/1.png": ("bo", "")}),
        ("folders", {"al/left_2_1.png": ("al left", "2"), "al/2_1 Right.png": ("al right", "2")}),
        ("folders", {"al-left/1.png": ("al-left", ""), "bo/Left hand/1.png": ("bo left", "")}),
    ],
)
def test_databases_are_read_as_downloaded_and_in_order(find, layout, files):
    shots, found = find(
        [*reversed(files), "Thumbs.db", "readme.txt", "__MACOSX/._1.png", "@eaDir/1.png", ".cache/1.png"]
    )
    assert found.name == layout
    assert [(shot.name, (shot.palm, shot.session)) for shot in shots] == list(files.items())


def test_import_sees_the_same_palms(find, tmp_path):
    names = [
        "a/left_1.png",
        "a/2-LEFT.png",
        "a/right/1.png",
        "a/bright.png",
        "a/left/right.png",
        "left/1.png",
    ]
    (tmp_path / "b").mkdir()
    Image.new("L", (8, 8)).save(tmp_path / "b/right.dat", "PNG")
    evaluated = {shot.path: shot.palm for shot in find([*names, "b/notes.txt"])[0]}
    assert evaluated == {
        file: f"{subject} {hand}" if hand else subject
        for subject, hands in read_tree(tmp_path).captures.items()
        for hand, files in hands.items()
        for file in files
    }
    assert Counter(evaluated.values()) == {"a left": 2, "a right": 1, "a": 2, "left": 1, "b right": 1}


def test_one_part_of_a_database_can_be_chosen(find):
    names = ["Red/001/1_01.jpg", "NIR/001/1_01.jpg"]
    with pytest.raises(EvaluationError, match="same shot of the same palm"):
        find(names)
    assert [shot.name for shot in find(names, inside="NIR")[0]] == ["001/1_01.jpg"]


def test_a_pattern_reads_a_flat_folder(find):
    shots, _ = find(["(x) ann_lee_L_2_9.png"], "(x) {palm}_{hand}_{session}_*.png")
    assert (shots[0].palm, shots[0].session) == ("ann_lee l", "2")


@pytest.mark.parametrize(
    ("names", "pattern", "message"),
    [
        (["notes.txt"], None, "no images"),
        (["a_1.png"], None, "--pattern"),
        (["a/day1/1.png"], None, "not directly in a palm's folder"),
        (["a_1.png", "b.png"], "{palm}_{shot}", "b.png does not fit"),
        (["a_1.png"], "{shot}", "holds {palm}"),
        (["a_1.png"], "{palm}_{palm}", "each once"),
        (["a_1.png"], "{palm}_{finger}", "may hold"),
        (["a/1.png", "a/1.jpg"], None, "same shot"),
    ],
)
def test_a_folder_that_could_be_misread_is_refused(find, names, pattern, message):
    with pytest.raises(EvaluationError, match=message):
        find(names, pattern)


def test_links_are_followed_but_not_in_circles(tmp_path, write_palms):
    write_palms(tmp_path, {"elsewhere/1.png": b"", os.fsdecode(b"set/caf\xe9/1.png"): b""})
    (tmp_path / "set/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/loop").symlink_to(tmp_path / "set")
    assert [shot.palm for shot in find_shots(tmp_path / "set")[0]] == ["caf\\xe9", "linked"]


@pytest.mark.parametrize(
    ("names", "plan", "enrolled", "probes"),
    [
        ("1_1 1_2 1_3 2_1", Plan(enroll=2), "1_1 1_2", "2_1"),
        ("1_1 1_2 1_3 2_1", Plan(enroll=2, probes="rest"), "1_1 1_2", "1_3 2_1"),
        ("1_1 2_1 2_2", Plan(enroll=2), "1_1", "2_1 2_2"),
        ("1_1 2_1 2_2", Plan(enroll=2, probes="rest"), "1_1 2_1", "2_2"),
        ("a b c", Plan(enroll=1), "a", "b c"),
        ("a b c", Plan(enroll=9), "a b", "c"),
        ("a", Plan(), "a", ""),
        ("a bad1 c bad2", Plan(enroll=2), "a", "bad2 c"),
    ],
)
def test_which_shots_enrol_and_which_probe(find, names, plan, enrolled, probes):
    shots, _ = find([f"p/{name}.png" for name in names.split()])
    readings = [Refused(s, "blurred") if "bad" in s.name else Accepted(s, None, 0) for s in shots]
    split = Split.of(readings, plan)
    assert [reading.shot.path.stem for reading in split.enrolled] == enrolled.split()
    assert [reading.shot.path.stem for reading in split.probes] == probes.split()
