"""`palmid keys`."""

from typing import TYPE_CHECKING, Annotated, cast

import typer

from palmid.cli.exits import connect
from palmid.cli.terminal import AsJson, say, show_json, show_table, when

if TYPE_CHECKING:
    from palmid.storage.records import Key, Scope

SCOPES = "identify, explain, enroll, read, manage, events, monitor or admin. Repeat it for several."


def commands() -> typer.Typer:
    group = typer.Typer(help="List, create and revoke keys.", no_args_is_help=True)
    group.command("list")(list_keys)
    group.command("create")(create_key)
    group.command("revoke")(revoke_key)
    return group


def list_keys(as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    with connect(as_json) as gallery:
        keys = list(gallery.keys())
        if as_json:
            show_json(keys)
        else:
            show_table(("Id", "Name", "Scopes", "Groups", "Created", "Expires"), map(_row, keys))


def _row(key: "Key") -> tuple[object, ...]:
    return (
        key.id,
        key.name,
        ", ".join(key.scopes),
        ", ".join(key.groups),
        key.created_at.date(),
        when(key.expires_at),
    )


def create_key(
    name: str,
    scope: Annotated[list[str], typer.Option(help=SCOPES)],
    group: Annotated[
        list[str] | None, typer.Option(help="The key sees only its members. Repeat it for several.")
    ] = None,
    expires_at: Annotated[str | None, typer.Option(help="An RFC 3339 time, or its last date in UTC.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a key for a device, and print it this once."""
    with connect(as_json) as gallery:
        key = gallery.create_key(name, cast("list[Scope]", scope), groups=group or (), expires_at=expires_at)
        if as_json:
            show_json(key)
        else:
            say(f"Created key {key.id}, {key.name}. It is not shown again:", error=True)
            say(key.key)


def revoke_key(
    key_id: Annotated[int, typer.Argument(help="From `palmid keys list`.")], as_json: AsJson = False
) -> None:
    """Revoke a key at once."""
    with connect(as_json) as gallery:
        gallery.revoke_key(key_id)
        if as_json:
            show_json({"revoked": key_id})
        else:
            say(f"Revoked key {key_id}.")
