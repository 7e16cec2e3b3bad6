"""What comes before serving: a migrated database and an admin key."""

import os
from contextlib import ExitStack
from pathlib import Path

from palmid.runtime import scratch
from palmid.runtime.access import ADMIN_NAME, by_operator, digest, generate_key
from palmid.runtime.ledger import Ledger
from palmid.settings import Settings
from palmid.storage import api_keys, audit, directory, rekeying
from palmid.storage.database import Connection, Database
from palmid.storage.migrate import migrate
from palmid.storage.records import Action


def open_database(settings: Settings) -> Database:
    """Migrate and encrypt it as needed, and carry out again any erasure that it has lost."""
    with ExitStack() as unless_opened:
        database = Database(settings.database_url, settings.keyring)
        unless_opened.callback(database.close)
        rekeying.check_key(database)
        migrate(database)
        with database.write(patient=True) as connection:
            if rekeying.rekey(connection):
                audit.add(connection, [by_operator("encrypt")])
            directory.mend(connection)
        rekeying.purge(database)
        scratch.sweep(database, settings.data_dir)
        database.keep_erasures = Ledger(database, settings.data_dir).sync
        database.keep_erasures()  # Unlike `scrub`, this lets a failure stop the start.
        database.scrub()
        unless_opened.pop_all()
    return database


def settle_admin_key(database: Database, settings: Settings) -> Path | None:
    """Make a key if there is none, and return its file. A key from the settings ends a generated one."""
    with database.write(erasing=True) as connection:
        if settings.admin_key:
            _revoke(connection)
        elif not api_keys.named(connection, ADMIN_NAME):
            return _generate(connection, _key_file(database, settings))
    return None


def replace_admin_key(database: Database, settings: Settings) -> Path:
    with database.write(erasing=True) as connection:
        _revoke(connection)
        return _generate(connection, _key_file(database, settings))


def _key_file(database: Database, settings: Settings) -> Path:
    return database.folder(settings.data_dir) / f"{database.name}.admin-key"


def _revoke(connection: Connection) -> None:
    if key := api_keys.named(connection, ADMIN_NAME):
        api_keys.remove(connection, key.id)
        _record(connection, "revoke_key")


def _generate(connection: Connection, file: Path) -> Path:
    """The file is on disk before the commit, so that no key is valid which nobody has."""
    secret = generate_key()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.touch(mode=0o600, exist_ok=False)
    with file.open("w") as output:
        print(secret, file=output, flush=True)
        os.fsync(output)
    api_keys.add(connection, ADMIN_NAME, ["admin"], digest(secret))
    _record(connection, "create_key")
    return file


def _record(connection: Connection, action: Action) -> None:
    audit.add(connection, [by_operator(action, detail=ADMIN_NAME)])
