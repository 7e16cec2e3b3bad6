"""Each page's examples run in order, as a reader would paste them, beside a server with an empty gallery."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from palmid.settings import sqlite_url
from tests.docs.samples import write_samples
from tests.examples import CHECKOUT, PAGES, examples
from tests.live import environment
from tests.replicas import run_replica

EXAMPLES = [example for page in PAGES for example in examples(page)]
RUN = [example for example in EXAMPLES if example.language in ("sh", "python") and not example.remark]

# Every variable is exported and saved, so that the next block has it. An error from curl's server fails.
SHELL = """
set -aeo pipefail
curl() {{ command curl --silent --show-error --fail-with-body --noproxy '*' "$@"; }}
{code}
"$PYTHON" -c 'import json, os; json.dump(dict(os.environ), open(".variables", "w"))'
"""


def run_shell(example, monkeypatch):
    command = ["bash", "-c", SHELL.format(code=example.code)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, f"{example}\n{done.stdout}{done.stderr}"
    for name, value in json.loads(Path(".variables").read_text()).items():
        monkeypatch.setenv(name, value)
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted({example.page for example in RUN}), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    place = {"database_url": sqlite_url(tmp_path / "palmid.db"), "data_dir": tmp_path}
    monkeypatch.chdir(tmp_path)
    with run_replica(**place, train=True, retrain_delay_seconds=3600) as site:
        variables = environment(**place, url=site.url, key=site.key)
        for name in os.environ.keys() - variables.keys():
            monkeypatch.delenv(name)
        for name, value in (variables | {"PYTHON": sys.executable, "NO_PROXY": "*"}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        names = {"__name__": "__main__"}
        for example in (example for example in RUN if example.page == page):
            write_samples(example.code)
            if example.language == "sh":
                output = run_shell(example, monkeypatch)
            else:
                exec(compile("\n" * example.line + example.code, page, "exec"), names)
                output = capsys.readouterr().out
            example.check(output)


def test_every_other_example_names_its_test_or_says_why_it_has_none():
    for example in EXAMPLES:
        if tested := re.fullmatch(r"tested in (\S+)", example.remark):
            assert example.page.name in (CHECKOUT / tested[1]).read_text(), (
                f"{example}: that test does not read it"
            )
        elif example.language == "json":
            rest = example.code.strip()
            while rest:
                rest = rest[json.JSONDecoder().raw_decode(rest)[1] :].strip()
        elif example not in RUN and example.language not in ("", "text"):
            assert example.remark.startswith("not run: "), example


def test_every_link_leads_somewhere():
    broken = []
    for page in [*PAGES, CHECKOUT / "CHANGELOG.md"]:
        for file, anchor in re.findall(r"\]\((?!\w+://)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
