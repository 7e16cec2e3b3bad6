"""Run by `palmid.storage.migrate`, which supplies the connection and holds the write lock."""

from alembic import context

from palmid.storage.tables import schema

context.configure(connection=context.config.attributes["connection"], target_metadata=schema)
context.run_migrations()
