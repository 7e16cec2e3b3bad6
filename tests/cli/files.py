import sqlite3
from contextlib import closing
from pathlib import Path

from tests.live import palm_png


def write(name, data):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def shots(prefix, identity, numbers):
    """Write shots of a generated palm as PREFIXnn.png."""
    return [write(f"{prefix}{shot:02}.png", palm_png(identity, shot)) for shot in numbers]


def wipe(server):
    """Empty the gallery as if it were new, so that no import is held back by these erasures."""
    server.empty()
    server.log.with_name("gallery.db.erasures").unlink(missing_ok=True)
    with closing(sqlite3.connect(server.log.with_name("gallery.db"), timeout=60)) as database, database:
        database.execute("DELETE FROM erasures")
