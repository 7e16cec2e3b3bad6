"""What the tests of encryption, backup and export share."""

import base64
from contextlib import closing

from palmid.runtime import backup
from palmid.runtime.setup import open_database
from palmid.settings import Settings

KEY, NEW_KEY = (base64.b64encode(bytes([filler]) * 32).decode() for filler in (251, 252))
REMARK = "a private remark"


def fill(site):
    """Alice has every detail that a subject can have."""
    site.enrol("alice", 1, hand="left", metadata=f'{{"note": "{REMARK}", "floors": [1, 2.5, true, null]}}')
    site.enrol("alice", 2, new_palm="true")
    site.enrol("bob", 3)
    assert site.who(1) == "alice"
    site.change(
        "alice", groups=["north", "pool"], suspended=True, valid_until="2090-01-01"
    ).raise_for_status()


def contents(site):
    """Every subject in full, with each image in place of the ids of its palm and sample."""
    found = site.get("/subjects")["items"]
    for subject in found:
        for palm in subject["palms"]:
            del palm["id"]
            for sample in palm["samples"]:
                path = (
                    f"/subjects/{subject['subject_id'].replace('%', '%25')}/samples/{sample.pop('id')}/image"
                )
                sample["png"] = site.client.get(path).raise_for_status().content
    return found


def works(site, key):
    return site.client.get("/whoami", headers={"Authorization": f"Bearer {key}"}).is_success


def back_up(site, name="backup"):
    site.service.audit.flush()
    backup.back_up(site.service.settings, file := site.service.settings.data_dir / name)
    return file


def restore(settings: Settings, file, *, undo_erasures=False, undo_revocations=False):
    with backup.opened(settings, file) as copy, closing(open_database(settings)) as database:
        return backup.restore(database, copy, undo_erasures=undo_erasures, undo_revocations=undo_revocations)


def export(site, **query):
    return site.client.get("/export", params=query).raise_for_status().content


def load(site, archive, key=None, **fields):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return site.client.post("/import", files={"archive": archive}, data=fields, headers=headers)
