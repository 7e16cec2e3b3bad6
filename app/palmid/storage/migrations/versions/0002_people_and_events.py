"""Groups, suspension, end dates, renames, key expiry, the webhook's place, the steady clock and stamps."""

import secrets
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

MOMENT = sa.DateTime(timezone=True)
PLAUSIBLE_PAUSE = timedelta(days=7)


def upgrade() -> None:
    now = datetime.now(UTC)
    steady = _steady_time(now)
    clock = op.create_table("clock", sa.Column("steady", MOMENT, nullable=False))
    op.bulk_insert(clock, [{"steady": steady}])
    _stamps()
    _people(max(now, steady))
    _keys()
    _history()
    op.create_table(
        "webhook",
        sa.Column("cursor", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text()),
        sa.Column("leased_until", MOMENT),
    )
    op.execute("INSERT INTO webhook (cursor) VALUES ('0')")


def _steady_time(now: datetime) -> datetime:
    """This machine's time if the audit log bears it out, and otherwise the log's."""
    newest = sa.select(sa.column("at", MOMENT)).select_from(sa.table("audit")).order_by(sa.text("id DESC"))
    last: datetime = op.get_bind().scalar(newest.limit(1)) or now
    last = last.replace(tzinfo=last.tzinfo or UTC).astimezone(UTC)
    return now if last <= now <= last + PLAUSIBLE_PAUSE else last


def _stamps() -> None:
    op.add_column("state", sa.Column("stamp", sa.BigInteger, nullable=False, server_default="0"))
    op.create_table(
        "history",
        sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("stamp", sa.BigInteger, nullable=False),
    )
    op.execute(f"UPDATE state SET stamp = {secrets.randbits(63)}")
    op.execute("INSERT INTO history SELECT revision, stamp FROM state")


def _people(counted_from: datetime) -> None:
    op.create_table(
        "standings",
        *_of_a_subject("standings"),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("suspended", sa.Boolean(), nullable=False),
        sa.Column("valid_until", MOMENT),
        sa.Column("last_seen", MOMENT),
        sa.Column("unseen_since", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("subject_id", name="pk_standings"),
    )
    op.execute(
        sa.text(
            "INSERT INTO standings (subject_id, revision, suspended, unseen_since)"
            " SELECT id, 0, false, :start FROM subjects"
        ).bindparams(sa.bindparam("start", counted_from, MOMENT))
    )
    op.create_index("ix_standings_revision", "standings", ["revision"])
    op.create_index("ix_standings_unseen_since", "standings", ["unseen_since"])
    op.create_table(
        "memberships",
        *_of_a_subject("memberships"),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("subject_id", "name", name="pk_memberships"),
    )
    op.create_index("ix_memberships_name", "memberships", ["name", "subject_id"])
    op.create_table(
        "renames",
        *_of_a_subject("renames"),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("former_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("subject_id", "revision", name="pk_renames"),
    )
    op.create_index("ix_renames_revision", "renames", ["revision"])


def _of_a_subject(table: str) -> list[sa.schema.SchemaItem]:
    return [
        sa.Column("subject_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["subject_id"], ["subjects.id"], name=f"fk_{table}_subject_id", ondelete="CASCADE"
        ),
    ]


def _history() -> None:
    op.add_column("audit", sa.Column("kept_from", MOMENT))
    op.add_column("audit", sa.Column("last_groups", sa.Text()))
    op.execute(
        "UPDATE audit SET last_groups = '' FROM"
        " (SELECT subject_id, max(at) AS at FROM audit WHERE action = 'delete_subject' GROUP BY 1) AS erased"
        " WHERE audit.subject_id = erased.subject_id AND audit.at <= erased.at"
    )
    op.execute(
        "UPDATE standings SET last_seen = (SELECT max(at) FROM audit"
        " WHERE audit.subject_id = standings.subject_id AND outcome = 'match' AND last_groups IS NULL)"
    )


def _keys() -> None:
    op.add_column("keys", sa.Column("groups", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("keys", sa.Column("expires_at", MOMENT))
    op.create_table(
        "key_names",
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_key_names"),
    )
    op.execute(
        "INSERT INTO key_names SELECT name FROM keys UNION SELECT actor FROM audit"
        " UNION SELECT detail FROM audit WHERE action = 'revoke_key' AND detail IS NOT NULL"
    )
