"""The directory, which the next start fills, and an index of the audit log by outcome."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "directory",
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("subjects", sa.Integer(), nullable=False),
        sa.Column("spacer", sa.LargeBinary()),
        sa.Column("texts", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_directory"),
    )
    op.create_index("ix_audit_outcome", "audit", ["outcome", "at"])
