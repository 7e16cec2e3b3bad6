"""Which key encrypts the gallery, and the marks by which erasures and revocations last."""

import hashlib

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "encryption",
        sa.Column("key_id", sa.LargeBinary()),
        sa.Column("leftovers", sa.Boolean(), nullable=False),
    )
    op.execute("INSERT INTO encryption (leftovers) VALUES (false)")
    op.create_table(
        "erasures",
        sa.Column("id", ID, nullable=False),
        sa.Column("mark", sa.LargeBinary(), nullable=False),
        sa.Column("whole", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_erasures"),
        sa.UniqueConstraint("mark", name="uq_erasures_mark"),
        sqlite_autoincrement=True,
    )
    # Not at random: a backup that is migrated later must get the same marks.
    _mark(
        "samples", b"sample", "SELECT s.id, digest, subject_id FROM samples s JOIN palms p ON p.id = palm_id"
    )
    _mark("keys", b"key", "SELECT id, digest, '' FROM keys")
    op.create_index("ix_samples_mark", "samples", ["mark"])


def _mark(table: str, kind: bytes, query: str) -> None:
    op.add_column(table, sa.Column("mark", sa.LargeBinary()))
    connection = op.get_bind()
    if rows := [
        {"id": row_id, "mark": hashlib.sha256(kind + digest + name.encode()).digest()[:16]}
        for row_id, digest, name in connection.execute(sa.text(query))
    ]:
        connection.execute(sa.text(f"UPDATE {table} SET mark = :mark WHERE id = :id"), rows)
