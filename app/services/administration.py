"""Managing keys and reading the audit log."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from app.services.access import ADMIN_NAME, OPERATOR_NAME, digest, generate_key
from app.services.errors import RefusalError, not_found
from app.services.service import Context
from app.storage import audit, keys
from app.storage.database import StorageError
from app.storage.records import AuditEntry, Key, Scope


def create_key(context: Context, name: str, scopes: Sequence[Scope]) -> tuple[Key, str]:
    """Return the record, and the key itself, which is not kept."""
    secret = generate_key()
    with context.database.write() as connection:
        if name in (ADMIN_NAME, OPERATOR_NAME) or keys.named(connection, name):
            raise RefusalError("name_taken", "That name is in use. The audit log needs one for each key.")
        key = keys.add(connection, name, list(dict.fromkeys(scopes)), digest(secret))
        context.record(connection, "create_key", detail=f"{name} ({', '.join(key.scopes)})")
    return key, secret


def list_keys(context: Context, after: int | None, limit: int) -> list[Key]:
    with context.database.connect() as connection:
        return keys.page(connection, after=after, limit=limit)


def revoke_key(context: Context, key_id: int) -> None:
    with context.database.write() as connection:
        key = keys.remove(connection, key_id)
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
