"""Managing keys and reading the audit log."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from palmid.errors import RefusalError, not_found
from palmid.runtime.access import ADMIN_NAME, OPERATOR_NAME, digest, generate_key
from palmid.services.context import Context
from palmid.storage import api_keys, audit
from palmid.storage.database import StorageError
from palmid.storage.records import AuditEntry, Key, Scope


def create_key(context: Context, name: str, scopes: Sequence[Scope]) -> tuple[Key, str]:
    """Return the record, and the key itself, which is not kept."""
    secret = generate_key()
    with context.database.write() as connection:
        if name in (ADMIN_NAME, OPERATOR_NAME) or api_keys.named(connection, name):
            raise RefusalError("name_taken", "That name is in use. The audit log needs one for each key.")
        key = api_keys.add(connection, name, list(dict.fromkeys(scopes)), digest(secret))
        context.record(connection, "create_key", detail=f"{name} ({', '.join(key.scopes)})")
    return key, secret


def list_keys(context: Context, after: int | None, limit: int) -> list[Key]:
    with context.database.connect() as connection:
        return api_keys.page(connection, after=after, limit=limit)


def revoke_key(context: Context, key_id: int) -> None:
    with context.database.write() as connection:
        key = api_keys.remove(connection, key_id)
        if key is None:
            raise not_found("key")
        context.record(connection, "revoke_key", detail=key.name)


def read_audit(
    context: Context, where: Mapping[str, str], before: int | None, limit: int
) -> list[AuditEntry]:
    with suppress(StorageError):  # What is already written can be read from a full disk too.
        context.service.audit.flush()
    with context.database.read() as connection:
        return audit.page(connection, before=before, limit=limit, where=where)
