"""For the commands that work on the database directly."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from palmid.errors import RefusalError

if TYPE_CHECKING:
    from palmid.settings import Settings


@contextmanager
def configured() -> Iterator["Settings"]:
    """Read the settings, and explain a failure in one line."""
    from pydantic import ValidationError

    from palmid.logs import configure_logs
    from palmid.settings import Settings
    from palmid.storage.database import SetupError, StorageError

    try:
        settings = Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        sys.exit(f"PALMID_{str(fault['loc'][0]).upper()}: {fault['msg'].removeprefix('Value error, ')}.")
    configure_logs(settings.log_level)
    try:
        yield settings
    except (SetupError, RefusalError, OSError) as error:
        sys.exit(str(error))
    except StorageError as error:
        sys.exit(f"The database cannot be used: {error}")
