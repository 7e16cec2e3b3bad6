"""The audit log in the order of its writing, and the webhook's place in it.

Writers take turns, so ids commit in order: no entry can appear behind one that has been read.
"""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, func, select, update

from palmid.storage.audit import ENTRY, LONGEST_STRETCH, entries, visible_to
from palmid.storage.records import AuditEntry
from palmid.storage.tables import audit, now, webhook

START = "0"
EPOCH, MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
OVERLAP = timedelta(minutes=1)  # More than replicas' clocks differ, or an entry waits to be written.


def cursor_after(entry: AuditEntry) -> str:
    """The time is part of it because a database that has lost its newest writes gives their ids again."""
    return f"{entry.id}-{_microseconds(entry.at)}"


def read(
    connection: Connection, cursor: str, limit: int, groups: Collection[str] = ()
) -> tuple[list[AuditEntry], str]:
    """The entries after a cursor, and the cursor after them. Call this in a transaction."""
    position, found = _position(connection, cursor), list[AuditEntry]()
    newest = entries(
        connection, select(*ENTRY).where(audit.c.id > position).order_by(audit.c.id.desc()).limit(1)
    )
    if not newest:
        return [], cursor
    position = max(position, (connection.scalar(select(func.min(audit.c.id))) or 0) - 1)
    for start in range(
        position, newest[0].id, LONGEST_STRETCH
    ):  # Few may be visible, and a statement is timed.
        later = select(*ENTRY).where(
            audit.c.id.between(start + 1, start + LONGEST_STRETCH), visible_to(groups)
        )
        found += entries(connection, later.order_by(audit.c.id).limit(limit - len(found)))
        if len(found) == limit:
            return found, cursor_after(found[-1])
    return found, cursor_after(newest[0])  # Past what is hidden too, or each call would read it again.


def _position(connection: Connection, cursor: str) -> int:
    """The cursor's id. If its entry is not the one that was read, go back to before all that may be new."""
    number, _, time = cursor.partition("-")
    at = connection.scalar(select(audit.c.at).where(audit.c.id == int(number)))
    if not time or (at and _microseconds(at) == int(time)):
        return int(number)
    since = min(EPOCH + int(time) * MICROSECOND, now()) - OVERLAP
    first = connection.scalar(select(func.min(audit.c.id)).where(audit.c.at >= since))
    return min(int(number), first - 1) if first else int(number)


def _microseconds(at: datetime) -> int:
    return max((at - EPOCH) // MICROSECOND, 0)


def webhook_cursor(connection: Connection, holder: str, lease: timedelta) -> str | None:
    """Where delivery goes on, or None while another process has the turn."""
    row = connection.execute(select(webhook)).one()
    # A lease that ends later than any can was timed by a wrong clock.
    taken = row.holder not in (None, holder) and now() < row.leased_until < now() + 2 * lease
    return None if taken else str(row.cursor)


def take_webhook(connection: Connection, holder: str, lease: timedelta) -> None:
    connection.execute(update(webhook).values(holder=holder, leased_until=now() + lease))


def release_webhook(connection: Connection, holder: str, cursor: str) -> None:
    connection.execute(update(webhook).where(webhook.c.holder == holder).values(cursor=cursor, holder=None))


def undelivered(connection: Connection) -> int:
    """About how many entries the webhook has yet to deliver."""
    delivered = int(connection.execute(select(webhook.c.cursor)).scalar_one().partition("-")[0])
    return max((connection.scalar(select(func.max(audit.c.id))) or 0) - delivered, 0)
