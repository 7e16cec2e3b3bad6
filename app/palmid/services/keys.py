"""Managing keys. An admin key with groups manages only keys that reach no further than itself."""

from datetime import UTC, datetime

from palmid.errors import RefusalError, not_found
from palmid.runtime.access import ADMIN_NAME, OPERATOR_NAME, Caller, digest, generate_key
from palmid.schemas.keys import Identity, KeyPage, KeyRequest, NewKey
from palmid.schemas.paging import RowQuery
from palmid.services.context import Context
from palmid.storage import api_keys
from palmid.storage.records import Key

NEVER = datetime.max.replace(tzinfo=UTC)


def whoami(context: Context) -> Identity:
    return Identity.model_validate(context.caller)


def create(context: Context, request: KeyRequest) -> NewKey:
    name, secret = request.name, generate_key()
    groups = sorted(set(request.groups or context.caller.groups))
    context.caller.require_groups(groups)
    with context.database.write() as connection:
        if name in (ADMIN_NAME, OPERATOR_NAME) or api_keys.ever_named(connection, name):
            detail = "A key has or once had that name. The audit log needs a new one for each key."
            raise RefusalError("name_taken", detail)
        scopes = list(dict.fromkeys(request.scopes))
        key = api_keys.add(connection, name, scopes, digest(secret), groups, request.expires_at)
        context.record(connection, "create_key", detail=f"{name} ({', '.join(key.scopes)})")
    return NewKey(**dict(key), key=secret)


def page(context: Context, query: RowQuery) -> KeyPage:
    with context.database.connect() as connection:
        found = [
            key
            for key in api_keys.every(connection)
            if key.id > query.last_id and _manages(context.caller, key)
        ]
    return KeyPage.of(found, query.limit, lambda key: key.id)


def revoke(context: Context, key_id: int) -> None:
    with context.database.write(erasing=True) as connection:
        others = {key.id: key for key in api_keys.every(connection)}
        key = others.pop(key_id, None)
        if key is None or not _manages(context.caller, key):
            raise not_found("key")
        remaining = max([datetime.now(UTC), *filter(None, map(_rules_until, others.values()))])
        if (until := _rules_until(key)) and until > remaining and not context.service.settings.admin_key:
            detail = "No other admin key without groups lasts as long as this one. Make one first."
            raise RefusalError("last_admin_key", detail)
        api_keys.remove(connection, key_id)
        context.record(connection, "revoke_key", detail=key.name)


def _manages(caller: Caller, key: Key) -> bool:
    return not caller.groups or (bool(key.groups) and set(key.groups) <= set(caller.groups))


def _rules_until(key: Key) -> datetime | None:
    """Until when the key administers the whole site, if it does."""
    return (key.expires_at or NEVER) if "admin" in key.scopes and not key.groups else None
