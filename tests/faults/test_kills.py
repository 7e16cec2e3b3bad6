"""`kill -9` at random moments, while palms are enrolled and deleted and models are trained."""

import random
import time
from collections import Counter
from contextlib import closing
from functools import partial
from itertools import count

import httpx
import pytest

from palmid.recognition.model import Model
from palmid.storage import models
from palmid.storage.database import Database
from tests.faults.support import SOAK, offer, repeating, who
from tests.live import serve

KILLS = 50 if SOAK else 2  # On each database.
SPARE_KILLS = 20  # Taken only until an enrolment and a training have each been cut short.
KEPT = 8  # Subjects that are left for the trainer.


class Ledger:
    """What the clients have been told. A request that got no answer may have gone either way."""

    def __init__(self):
        self.present, self.deleted, self.in_doubt = [], [], {}
        self._identities = count()

    def enrol(self, server):
        identity = next(self._identities)
        self._send(identity, "enrolment", partial(offer, server, identity), self.present)

    def delete(self, server):
        if len(self.present) <= KEPT:
            return time.sleep(0.005)
        identity = self.present.pop(0)
        return self._send(
            identity, "deletion", partial(server.client.delete, f"/subjects/{identity}"), self.deleted
        )

    def _send(self, identity, kind, request, outcome):
        try:
            request().raise_for_status()
        except httpx.TransportError:
            self.in_doubt[identity] = kind
            time.sleep(0.1)
        else:
            outcome.append(identity)

    def settle(self, server):
        listing = server.client.get("/subjects", params={"limit": 100}).json()
        stored = {int(subject["subject_id"]): subject["palms"] for subject in listing["items"]}
        assert set(self.present) <= set(stored) <= {*self.present, *self.in_doubt}
        assert listing["total"] == len(stored)
        assert all([len(palm["samples"]) for palm in palms] == [2] for palms in stored.values())
        for identity in {*stored, *self.in_doubt, *self.deleted[-3:]}:
            assert who(server, identity) == (str(identity) if identity in stored else None)
        self.present, self.in_doubt = sorted(stored), {}


def check_tables(database):
    """Nothing is half written. Return whether a job was running, and end its lease, which saves a wait."""
    with database.write() as connection:

        def rows(source):
            return connection.exec_driver_sql(f"SELECT count(*) FROM {source}").scalar_one()

        enrolments, deletions = (
            rows(f"audit WHERE action = '{name}'") for name in ("enroll", "delete_subject")
        )
        assert rows("samples") == rows("rois") == 2 * rows("palms") == 2 * rows("subjects")
        assert (enrolments - deletions, 2 * deletions) == (rows("subjects"), rows("tombstones"))
        assert rows("models") == rows("state JOIN jobs USING (model_version) WHERE status = 'succeeded'")
        if stored := models.read(connection):
            Model.from_bytes(stored.data)
        if database.file:
            assert connection.exec_driver_sql("PRAGMA integrity_check").scalar_one() == "ok"
        connection.exec_driver_sql("UPDATE jobs SET leased_until = created_at")
        return rows("jobs WHERE status = 'running'")


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_no_acknowledged_write_is_lost_and_no_half_of_one_is_kept(kind, tmp_path, request):
    url = request.getfixturevalue("cluster").url if kind == "postgres" else f"sqlite:///{tmp_path}/gallery.db"
    chance, ledger, interrupted = random.Random(kind), Ledger(), Counter()
    start = partial(serve, tmp_path, database_url=url, retrain_delay_seconds=0)
    with closing(Database(url)) as database:
        for kills in range(KILLS + SPARE_KILLS):
            if kills >= KILLS and interrupted["enrolment"] and interrupted["training"]:
                break
            with start() as server:
                ledger.settle(server)
                server.client.post("/train").raise_for_status()
                with repeating(partial(ledger.enrol, server), partial(ledger.delete, server)):
                    time.sleep(chance.uniform(0.2, 3))
                    server.kill()
            interrupted.update(set(ledger.in_doubt.values()), training=check_tables(database))
    with start() as server:
        ledger.settle(server)
        server.train()
        assert server.client.get("/model").json()["trained_on"]["palms"] == len(ledger.present)
    assert interrupted["enrolment"] and interrupted["training"]
    print(f"{kills} kills after {len(ledger.deleted)} deletions interrupted {dict(interrupted)}")
