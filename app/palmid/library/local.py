"""The way to a database from this process: the use cases, called as the routes call them."""

import atexit
import os
import secrets
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, cast

from pydantic import ValidationError

from palmid.errors import RefusalError
from palmid.library.gallery import Gallery
from palmid.library.transport import Call, Model
from palmid.runtime.access import OPERATOR_NAME, Caller
from palmid.runtime.embedded import Embedded
from palmid.runtime.setup import open_database
from palmid.schemas.problems import invalid
from palmid.services.context import Context, storage_refusal
from palmid.settings import Settings, sqlite_url
from palmid.storage.database import SetupError, StorageError

OPERATOR = Caller(OPERATOR_NAME, ("admin",))  # Whoever can open the database can do anything to it.


def open(database: str | os.PathLike[str] | None = None, **settings: Any) -> Gallery:
    """The gallery in a SQLite file, which is made if need be, or at a database URL.

    Without `database`, it is the one that `palmid serve` would use. Settings go by their names in lower
    case, as in `fpir=1e-6`; those left out are read from the PALMID_* variables.
    """
    if isinstance(database, str) and "://" in database:
        settings["database_url"] = database
    elif database is not None:
        settings["database_url"] = sqlite_url(Path(database).expanduser())
    try:
        chosen = Settings(**settings)
    except ValidationError as error:
        raise invalid(error.errors(include_input=False)) from None
    try:
        with ExitStack() as unless_opened:
            storage = open_database(chosen)
            unless_opened.callback(storage.close)
            gallery = Gallery(Local(Embedded(storage, chosen)))
            unless_opened.pop_all()
    except (SetupError, StorageError) as error:
        raise RefusalError("database_unavailable", f"The database cannot be used: {error}") from error
    return gallery


class Local:
    def __init__(self, embedded: Embedded) -> None:
        self._embedded = embedded
        self._closed = False
        atexit.register(self.close)  # A program that never closes must not lose its last audit entries.

    def ask(self, call: Call, reply: type[Model]) -> Model:
        return cast(Model, self._run(call))

    def tell(self, call: Call) -> None:
        self._run(call)

    def download(self, call: Call) -> Generator[bytes, None, None]:
        content = self._run(call)
        with _storage_faults():
            yield from [content] if isinstance(content, bytes) else content

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            atexit.unregister(self.close)
            self._embedded.stop()

    def _run(self, call: Call) -> Any:
        if self._closed:
            raise RuntimeError("The gallery has been closed.")
        use_case = resolve_name(f"palmid.services.{call.use_case.replace('.', ':')}")
        service = self._embedded.service
        with _storage_faults():
            if call.use_case == "search.identify":
                self._embedded.await_first_model()
            context = Context(service, service.replica.current(), OPERATOR, secrets.token_hex(8))
            return use_case(context, *call.ids.values(), *([] if call.request is None else [call.request]))


@contextmanager
def _storage_faults() -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        raise storage_refusal(error) from error
