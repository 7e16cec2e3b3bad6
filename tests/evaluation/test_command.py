import csv
import json
import stat
import sys

import pytest
import typer
from playwright.sync_api import expect
from typer.testing import CliRunner

from palmid.cli.evaluate import evaluate
from palmid.evaluation.layouts import find_shots
from palmid.evaluation.protocol import Plan, Split, read_capture
from palmid.evaluation.site import Site
from palmid.evaluation.studies import rank1
from palmid.subspace.recipe import Recipe
from palmid.synthetic.hand import generate_hand

HOSTILE = "<img src=x onerror=alert(1)>[red]{{7}}\x1b[2J"


def run(*arguments):
    cli = typer.Typer()
    cli.command()(evaluate)
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def figures(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout, parse_constant=pytest.fail)


def counts(rate):
    return rate["count"], rate["total"]


@pytest.fixture(scope="module")
def clean(tmp_path_factory, write_palms, six_palms):
    return write_palms(tmp_path_factory.mktemp("clean"), six_palms)


@pytest.fixture(scope="module")
def faulty(tmp_path_factory, write_palms, six_palms):
    """p2 and p5 are the strangers. There is one fault of each kind."""
    faults = {
        f"p0/2_9{HOSTILE}.png": (1, 7),  # Filed under the wrong palm.
        "p2/1_9.png": (0, 7),  # A stranger's shot, never a probe otherwise, that shows an enrolled palm.
        "p3/2_0.png": (99, 0),  # Nobody's palm.
        "p4/2_0.png": b"not an image",
    }
    return write_palms(tmp_path_factory.mktemp("faulty") / HOSTILE, six_palms | faults)


def test_every_fault_is_counted(faulty):
    found = figures(faulty, "--enroll", 3)
    assert counts(found["closed_set"]["cmc"][-1]) == (18, 19)
    assert counts(found["closed_set"]["named_wrongly"]) == (1, 19)
    assert counts(found["open_set"]["fnir"]) == (3, 13)
    assert counts(found["open_set"]["fpir"]) == (1, 13)
    assert counts(found["verification"]["fnmr"]) == (3, 19)
    assert counts(found["verification"]["fmr"]) == (1, 18 * 5)
    assert counts(found["captures_refused"]) == (1, 38)
    assert list(found["refusals"]) == ["p4/2_0.png"]
    assert found["subspace"]["runs"][0]["total"] == 19
    assert max(found["rank1"], found["rank1_subspace"]) <= 100 * 17 / 19
    assert [(error["kind"], error["palm"]) for error in found["worst_errors"]] == [
        ("named_wrongly", "p0"),
        ("stranger_named", "p2"),
        ("missed", "p3"),
    ]


def test_the_scores_file_has_every_attempt_behind_the_figures(faulty, tmp_path):
    (folder := tmp_path / "set").mkdir()
    for palm in faulty.iterdir():
        (folder / f"={palm.name}").symlink_to(palm)
    found = figures(folder, "--enroll", 3, "--scores", tmp_path / "scores.csv")
    with (tmp_path / "scores.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))

    def tally(trial, holds):
        chosen = [row for row in rows if row["trial"] == trial]
        return sum(holds(row["accepted"] == "True", row["candidate"] == row["palm"]) for row in chosen), len(
            chosen
        )

    assert tally("closed_set", lambda _, own: own) == counts(found["closed_set"]["cmc"][0])
    assert tally("enrolled", lambda passed, own: not (passed and own)) == counts(found["open_set"]["fnir"])
    assert tally("stranger", lambda passed, _: passed) == counts(found["open_set"]["fpir"])
    assert tally("true_claim", lambda passed, _: not passed) == counts(found["verification"]["fnmr"])
    assert tally("false_claim", lambda passed, _: passed) == counts(found["verification"]["fmr"])
    refused = {(row["probe"], row["score"], row["refusal"]) for row in rows if row["refusal"]}
    assert refused == {("'=p4/2_0.png", "", "unreadable_image")}
    assert all(float(row["score"]) >= float(row["threshold"]) for row in rows if row["accepted"] == "True")


def test_a_palm_enrolled_twice_is_refused_as_the_service_would(tmp_path, write_palms):
    files = {
        f"{name}/{shot}.png": (0, shot + skip) for name, skip in (("a", 0), ("b", 3)) for shot in range(3)
    }
    found = figures(write_palms(tmp_path, files))
    assert counts(found["closed_set"]["enrolments_refused"]) == (1, 2)
    assert found["closed_set"]["refusals"] == {"b": "b/0.png matches the palm a"}
    assert found["rank1"] == 50


@pytest.mark.slow
def test_worker_processes_give_the_same_figures(faulty, monkeypatch):
    def evaluated():
        """The fractions come apart: a score's last digit can differ from one process to another."""
        found, fractions = figures(faulty, "--enroll", 3, "--features", "pixels") | {"times": None}, []
        return json.loads(
            json.dumps(found), parse_float=lambda text: fractions.append(float(text))
        ), fractions

    counted, fractions = evaluated()
    monkeypatch.setattr("palmid.evaluation.workers.IMAGES_A_WORKER", 5)
    monkeypatch.setattr("palmid.evaluation.workers.cores", lambda: 2)
    assert evaluated() == (counted, pytest.approx(fractions, abs=1e-4))


@pytest.mark.parametrize(
    ("option", "module", "extra"),
    [("--report=r.html", "report", "report"), ("--baselines", "baselines", "sklearn")],
)
def test_a_missing_extra_is_named_before_the_run(tmp_path, monkeypatch, option, module, extra):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, f"palmid.evaluation.{module}", None)
    result = run(tmp_path, option)
    assert (result.exit_code, f"its extra '{extra}'" in result.stderr) == (2, True)


def test_a_copied_image_is_enrolled_once_as_the_service_would(tmp_path, write_palms):
    files = {"a/0.png": (0, 0), "a/1.png": (0, 0), "a/2.png": (0, 1), "a/3.png": (0, 2)}
    plan, shots = Plan(enroll=3), find_shots(write_palms(tmp_path, files))[0]
    site = Site(Split.of([read_capture(shot, "auto") for shot in shots], plan), plan.recipe, plan.policy)
    assert len(site.recognizer.gallery) == 2


@pytest.mark.parametrize("method", ["rss", "s2dldp"])
@pytest.mark.parametrize("features", ["lines", "pixels"])
def test_each_method_and_feature(clean, method, features):
    found = figures(clean, "--method", method, "--features", features, "--probes", "rest", "--repeats", 2)
    assert (found["method"], found["features"], found["data"]["probes"]) == (method, features, 12)
    assert len(found["subspace"]["runs"]) == (2 if method == "rss" else 1)
    assert min(found["rank1"], found["rank1_subspace"]) > 50


def test_whole_hands(tmp_path, write_palms):
    files = {f"{palm}/{shot}.png": (palm, shot) for palm in range(2) for shot in range(2)}
    found = figures(write_palms(tmp_path, files, generate_hand))
    assert (found["rank1"], found["data"]["whole_hands"]) == (100, 4)


@pytest.mark.parametrize("palms", [1, 2])
def test_the_smallest_folders_say_what_they_cannot_measure(tmp_path, write_palms, palms):
    files = {f"{palm}/{shot}.png": (palm, shot) for palm in range(palms) for shot in range(2)}
    found = figures(write_palms(tmp_path / "set", files), "--baselines", "--report", tmp_path / "r.html")
    assert found["rank1"] == 100
    assert found["open_set"]["fpir"]["percent"] is found["baselines"]["LDA"] is None
    assert (found["verification"]["eer"] is None) == (palms == 1)


def test_the_papers_studies(clean):
    found = figures(clean, "--baselines", "--sweeps", "--cross-validate", "--set", "subspaces=20")
    chosen = found["cross_validation"]["chosen"]
    assert counts(chosen["rank1"])[1] == 18, "only the gallery may take part"
    assert found["parameters"]["eigenvectors"] == chosen["eigenvectors"]
    assert [sweep["parameter"] for sweep in found["sweeps"]] == ["L", "N", "m", "d", "d"]
    assert len(found["baselines"]) == 11
    assert all(rate["total"] == 18 and rate["percent"] > 30 for rate in found["baselines"].values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "eigenvectors=17"], "at most 16"),
        (["--set", "subspaces"], "valid integer"),
        (["--target-fpir", "0"], "above 0"),
        (["--at-fpir", "nan"], "above 0"),
        (["--pattern", "casia"], "does not fit"),
        (["--cross-validate", "--enroll", "1"], "two enrolled shots"),
        (["--report", "no/such/folder/report.html"], "cannot be written"),
        (["--report", "."], "ordinary file"),
        (["--scores", "."], "ordinary file"),
        (["--scores", "same", "--report", "same"], "another file"),
    ],
)
def test_bad_options_name_their_cause(clean, arguments, message):
    result = run(clean, *arguments)
    assert result.exit_code == 2
    assert message in " ".join(result.stderr.replace("│", "").split())


def test_a_folder_of_refused_captures_names_the_reason(tmp_path, write_palms):
    result = run(write_palms(tmp_path, {"a/1.png": b"", "a/2.png": b""}))
    assert result.exit_code == 2
    assert "a/1.png: unreadable_image" in result.stderr


@pytest.mark.slow
def test_the_report_is_private_self_contained_and_keeps_names_as_text(faulty, tmp_path, page):
    report = tmp_path / "report.html"
    report.touch(mode=0o644)
    result = run(faulty, "--enroll", 3, "--report", report)
    assert "3 of 13" in result.stdout
    assert "[red]{{7}}\\x1b[2J" in result.stdout
    assert stat.S_IMODE(report.stat().st_mode) == 0o600

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    expect(page.locator("section").first).to_contain_text("<img src=x onerror=alert(1)>[red]{{7}}")
    expect(page.locator(".plot")).to_have_count(5)
    expect(page.locator(".absent")).to_have_count(0)
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert requests == [report.as_uri()]


@pytest.mark.parametrize(("method", "enroll", "least"), [("rss", 2, 98.71), ("s2dldp", 4, 97.5)])
def test_the_papers_accuracy_on_a_part_of_polyu_multispectral(real_palms, tmp_path, method, enroll, least):
    for palm in sorted((real_palms / "polyu-nir").iterdir())[:50]:
        (tmp_path / palm.name).symlink_to(palm)
    plan = Plan(enroll=enroll, probes="rest")
    split = Split.of([read_capture(shot, "auto") for shot in find_shots(tmp_path)[0]], plan)
    assert rank1(Recipe(method=method, features="pixels"), split).percent >= least
