import itertools
import re
import socket
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.live import PALMID, environment


def test_the_demo_matches_refuses_and_leaves_nothing(tmp_path):
    real = environment(database_url=f"sqlite:///{tmp_path}/real.db", data_dir=tmp_path, admin_key="short")
    real["BROWSER"] = "echo opened %s"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [*PALMID, "demo", "--browser", "--port", str(taken.getsockname()[1])]
        with subprocess.Popen(command, env=real, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
            try:
                shown = "".join(itertools.takewhile(lambda line: "Ctrl-C" not in line, demo.stdout))
                folder, url, key = re.search(r"cd (\S+) && export \w+=(\S+) \w+=(\S+)", shown).groups()
                answer = httpx.post(
                    f"{url}/identify",
                    files={"image": Path(folder, "generated-07.png").read_bytes()},
                    headers={"Authorization": f"Bearer {key}"},
                )
            finally:
                demo.terminate()
    assert re.search(r"Match: generated-07 .*Votes of 500.*No match", shown, re.DOTALL)
    assert f"opened {url}/#enrol?key={key}\n" in shown
    assert answer.json()["subject_id"] == "generated-07"
    assert (demo.returncode, Path(folder).exists(), list(tmp_path.iterdir())) == (0, False, [])
    with pytest.raises(httpx.ConnectError):
        httpx.get(url)
