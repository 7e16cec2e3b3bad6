import subprocess
from datetime import timedelta

import psutil
import pytest

from palmid.matching.template import TEMPLATE_VERSION
from palmid.runtime import trainer, training_run
from tests.live import PALMID, environment
from tests.replicas import eventually, fault


def test_changes_are_coalesced_and_the_chosen_recipe_is_kept(start):
    site, patient = start(), start(retrain_delay_seconds=3600)
    assert site.work() is None
    for identity in range(4):
        site.enrol(f"p{identity}", identity)
    assert patient.work() is None
    assert site.work()["automatic"]
    assert site.work() is None

    first, second = (site.client.post("/train", json={"method": "s2dldp"}) for _ in range(2))
    assert (first.status_code, first.json()) == (202, second.json())
    site.work()
    site.enrol("late", 9)
    site.work()
    model = patient.get("/model")
    assert (model["version"], model["method"], model["trained_on"]) == (
        3,
        "s2dldp",
        {"palms": 5, "samples": 10},
    )
    assert [job["id"] for job in site.get("/jobs")["items"]] == [3, 2, 1]
    assert fault(site.client.post("/train", json={"subspaces": 10**6})) == (422, "invalid_request")


def test_a_failed_run_changes_neither_the_model_nor_the_choice(site, monkeypatch):
    site.enrol("alice", 1)
    site.work()
    with monkeypatch.context() as broken:
        broken.setattr("palmid.recognition.model.train", lambda *_: 1 / 0)
        site.client.post("/train", json={"method": "s2dldp"})
        job = site.work()
        assert (job["status"], job["error"]) == ("failed", "ZeroDivisionError: division by zero")
        site.enrol("bob", 2)
        assert site.work()["recipe"] == {}
    assert site.get("/model")["version"] == 1
    assert site.work() is None
    monkeypatch.setattr(trainer, "RETRY_AFTER_FAILURE", timedelta())
    assert site.work()["status"] == "succeeded"


def test_a_late_model_does_not_bring_back_a_deleted_palm(site):
    site.enrol("alice", 1)
    site.enrol("bob", 2)
    site.client.post("/train", json={"features": "pixels", "subspaces": 20})
    database, job = site.service.database, site.trainer().claim()
    trained = training_run.fit(database, job)
    site.client.delete("/subjects/alice")
    training_run.publish(database, job, *trained)
    assert (site.who(1), site.who(2)) == (None, "bob")
    site.work()
    assert site.get("/model")["trained_on"]["palms"] == 1
    site.client.delete("/subjects/bob")
    assert site.work()["status"] == "succeeded"
    assert site.sql("SELECT count(*) FROM models") == [(0,)]


def test_one_trainer_at_a_time_and_a_replaced_one_cannot_publish(site, monkeypatch):
    site.enrol("alice", 1)
    database, stalled = site.service.database, site.trainer().claim()
    site.client.post("/train")
    assert site.trainer().claim() is None
    site.sql("UPDATE jobs SET leased_until = created_at")
    monkeypatch.setattr(trainer, "LEASE", timedelta())
    assert site.trainer().claim().id == stalled.id
    training_run.run(database, stalled)
    assert fault(site.client.get("/model")) == (404, "no_model")

    while site.trainer().claim():
        pass
    assert "cut short 5 times" in site.get(f"/jobs/{stalled.id}")["error"]
    assert site.work()["status"] == "succeeded"


def test_a_damaged_model_and_old_templates_are_rebuilt_from_the_rois(start):
    old = start()
    old.enrol("alice", 1)
    old.work()
    templates = old.sql("SELECT template FROM samples ORDER BY id")
    old.sql("UPDATE models SET data = substr(data, 1, 999)")
    old.sql("UPDATE samples SET template_version = 0, template = digest")
    site = start()
    assert site.who(1) == "alice"
    assert site.sql("SELECT template FROM samples ORDER BY id") == templates
    assert set(site.sql("SELECT template_version FROM samples")) == {(TEMPLATE_VERSION,)}

    site.sql("UPDATE samples SET template_version = 0, template = digest")  # A trainer rebuilds them too.
    assert eventually(site.work)["status"] == "succeeded"
    assert site.get("/model")["version"] == 2


@pytest.mark.skipif(not psutil.POSIX, reason="niceness and SIGKILL")
def test_a_worker_takes_its_child_with_it_and_another_resumes_the_job(start, database_url):
    site = start()
    site.enrol("alice", 1)
    job_id = site.client.post("/train").json()["id"]
    with subprocess.Popen([*PALMID, "worker"], env=environment(database_url=database_url)) as worker:
        try:
            (child,) = eventually(psutil.Process(worker.pid).children)
            eventually(lambda: child.nice() > psutil.Process().nice() or child.nice() == 19)
        finally:
            worker.kill()
    eventually(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
    assert site.get(f"/jobs/{job_id}")["status"] == "running"

    site.sql("UPDATE jobs SET leased_until = created_at")
    start(train=True)
    job = eventually(lambda: (job := site.get(f"/jobs/{job_id}"))["finished_at"] and job)
    assert (job["status"], job["attempts"]) == ("succeeded", 2)
    assert site.get("/model")["version"] == 1
