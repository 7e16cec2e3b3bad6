"""The commands that work on the database directly: `serve`, `worker` and `reset-admin-key`."""

import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from palmid.cli import stopping
from palmid.cli.service_settings import configured

if TYPE_CHECKING:
    from palmid.settings import Settings


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for all.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
) -> None:
    """Migrate the database and serve the API and the console, training included."""
    with _running() as settings:
        _require_free(host, port)
        from palmid.cli import workers

        workers.serve(settings, host, port)


def worker() -> None:
    """Train for the replicas that share this database. Of several workers, one trains at a time."""
    from palmid.runtime.setup import open_database
    from palmid.runtime.templates import rebuild
    from palmid.runtime.trainer import Trainer

    with _running() as settings:
        database = open_database(settings)
        rebuild(database)
        trainer = Trainer(database, settings)
        trainer.start()
        try:
            while True:
                time.sleep(60)
        finally:
            trainer.stop()


def reset_admin_key() -> None:
    """Replace a lost admin key. Run it where the database is within reach; replicas need no restart."""
    from palmid.runtime.setup import open_database, replace_admin_key

    with _running() as settings:
        if settings.admin_key:
            sys.exit("The admin key is PALMID_ADMIN_KEY. Change it and restart, or unset it to generate one.")
        print(f"The new admin key is in {replace_admin_key(open_database(settings), settings)}")


def _require_free(host: str, port: int) -> None:
    """Find out before the database is migrated and the gallery loaded."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        sys.exit(f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host.")


@contextmanager
def _running() -> Iterator["Settings"]:
    """Read the settings, and stop cleanly on a signal."""
    with configured() as settings:
        stopping.interrupt_on_signals()
        try:
            yield settings
        except KeyboardInterrupt:
            stopping.leave()
