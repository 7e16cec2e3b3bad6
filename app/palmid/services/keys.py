"""Managing keys."""

from palmid.errors import RefusalError, not_found
from palmid.runtime.access import ADMIN_NAME, OPERATOR_NAME, digest, generate_key
from palmid.schemas.keys import Identity, KeyPage, KeyRequest, NewKey
from palmid.schemas.paging import RowQuery
from palmid.services.context import Context
from palmid.storage import api_keys


def whoami(context: Context) -> Identity:
    return Identity.model_validate(context.caller)


def create(context: Context, request: KeyRequest) -> NewKey:
    name, secret = request.name, generate_key()
    with context.database.write() as connection:
        if name in (ADMIN_NAME, OPERATOR_NAME) or api_keys.named(connection, name):
            raise RefusalError("name_taken", "That name is in use. The audit log needs one for each key.")
        key = api_keys.add(connection, name, list(dict.fromkeys(request.scopes)), digest(secret))
        context.record(connection, "create_key", detail=f"{name} ({', '.join(key.scopes)})")
    return NewKey(**dict(key), key=secret)


def page(context: Context, query: RowQuery) -> KeyPage:
    with context.database.connect() as connection:
        found = api_keys.page(connection, after=query.last_id, limit=query.limit + 1)
    return KeyPage.of(found, query.limit, lambda key: key.id)


def revoke(context: Context, key_id: int) -> None:
    with context.database.write() as connection:
        key = api_keys.remove(connection, key_id)
        if key is None:
            raise not_found("key")
        context.record(connection, "revoke_key", detail=key.name)
