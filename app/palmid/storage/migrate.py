"""Bringing a database up to this release's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.util import CommandError

from palmid.storage.database import Connection, Database, SetupError

SCRIPTS = Path(__file__).with_name("migrations")


def version_of(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def migrate(database: Database, version: str = "head") -> None:
    """Apply what is missing under the write lock, so that of replicas starting together only one does."""
    config = Config()
    config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
    with database.connect(seconds=None) as connection:
        connection.detach()  # It is closed afterwards, so the pragma below ends with it.
        if database.file:
            # SQLite alters a table by copying and dropping it, which would cascade to its children.
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
        config.attributes["connection"] = connection
        try:
            with database.writing(connection):
                command.upgrade(config, version)
        except CommandError as error:
            raise SetupError(f"The database belongs to a newer palmid or another program: {error}") from error
