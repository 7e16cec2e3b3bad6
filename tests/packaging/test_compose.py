"""The compose file, as Compose itself reads it. No container is started."""

import json
import subprocess
from pathlib import Path

import pytest

from palmid.settings import Settings
from tests.live import program
from tests.protection import KEY

COMPOSE_FILE = Path(__file__).resolve().parents[2] / "docker-compose.yml"
SECRETS = {"POSTGRES_PASSWORD": "p@ss/word", "PALMID_ADMIN_KEY": "k" * 32, "PALMID_ENCRYPTION_KEY": KEY}


def configure(secrets):
    command = [program("docker-compose"), "--file", COMPOSE_FILE, "--env-file", "/dev/null"]
    return subprocess.run([*command, "config", "--format=json"], env=secrets, capture_output=True, text=True)


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    done = configure({name: value for name, value in SECRETS.items() if name != missing})
    assert done.returncode != 0
    assert missing in done.stderr


def test_only_the_api_is_published_and_only_on_loopback():
    services = json.loads(configure(SECRETS).stdout)["services"]
    published = [(name, port["host_ip"]) for name, one in services.items() for port in one.get("ports", [])]
    assert published == [("api", "127.0.0.1")]


def test_the_api_and_the_worker_share_the_encryption_key_and_the_database_lacks_it():
    services = json.loads(configure(SECRETS).stdout)["services"]
    holders = {name for name, one in services.items() if KEY in one["environment"].values()}
    assert holders == {"api", "worker"}


def test_every_setting_exists():
    services = json.loads(configure(SECRETS).stdout)["services"]
    used = {name for one in services.values() for name in one["environment"] if name.startswith("PALMID_")}
    assert used <= {f"PALMID_{name.upper()}" for name in Settings.model_fields}
