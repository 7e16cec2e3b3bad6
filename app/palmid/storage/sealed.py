"""Column types that encrypt under the engine's keyring, so that no query needs to know of it.

SQL cannot compare or look inside such a column.
"""

import base64
import json
from typing import Any

from sqlalchemy import JSON, Connection, Dialect, Engine, LargeBinary, TypeDecorator, event

from palmid.encryption import DAMAGED, SEALED, Keyring, SealError
from palmid.storage.backend import StorageError

KEY_CHANGED = "its encryption key has changed: restart this process with the new PALMID_ENCRYPTION_KEY"


class UnreadableError(StorageError):
    """A stored value cannot be decrypted."""


class Sealed(TypeDecorator[Any]):
    """Bytes. `label` is authenticated with them, so a value is good for its own column only."""

    impl: Any = LargeBinary
    cache_ok = True

    def __init__(self, label: str) -> None:
        super().__init__()
        self.label = label

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        return keyring_of(dialect).seal(value, self.label.encode())

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else self.read(value, keyring_of(dialect))

    def read(self, stored: Any, keyring: Keyring, *, may_be_plain: bool = False) -> Any:
        try:
            if keyring.key_id and not may_be_plain and not stored.startswith(SEALED):
                raise SealError(DAMAGED)
            return keyring.open(stored, self.label.encode())
        except SealError as error:
            raise UnreadableError(f"a stored {self.label} {error}") from None


class SealedJson(Sealed):
    """A JSON object. Encrypted, it is stored as a JSON string."""

    impl = JSON
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        if keyring_of(dialect).key_id is None:
            return value
        return base64.b64encode(super().process_bind_param(json.dumps(value).encode(), dialect)).decode()

    def read(self, stored: Any, keyring: Keyring, *, may_be_plain: bool = False) -> Any:
        if not isinstance(stored, str) and (may_be_plain or keyring.key_id is None):
            return stored
        try:
            sealed = base64.b64decode(stored)
        except (TypeError, ValueError):
            sealed = b""
        return json.loads(super().read(sealed, keyring))


def attach(engine: Engine, keyring: Keyring) -> None:
    """A column type is given nothing but the dialect, of which each engine has its own."""
    vars(engine.dialect)["keyring"] = keyring
    event.listen(engine, "before_cursor_execute", _guard)


def keyring_of(dialect: Dialect) -> Keyring:
    keyring: Keyring = vars(dialect)["keyring"]
    return keyring


def stored_key_id(connection: Connection) -> bytes | None:
    return connection.exec_driver_sql("SELECT key_id FROM encryption").scalar()


def require_key(connection: Connection) -> None:
    """Another process may have turned encryption on, or rotated the key, since this one started."""
    if stored_key_id(connection) != keyring_of(connection.dialect).key_id:
        raise StorageError(KEY_CHANGED)


def _guard(connection: Connection, _cursor: Any, _sql: str, _values: Any, context: Any, _many: bool) -> None:
    """Only writes of sealed values are stopped, so the audit entries of such a process are not lost."""
    writes = context.isinsert or context.isupdate
    if writes and any(isinstance(value.type, Sealed) for value in context.compiled.binds.values()):
        require_key(connection)
