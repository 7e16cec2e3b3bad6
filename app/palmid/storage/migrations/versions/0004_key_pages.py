"""Pages of search keys, in place of the table that release 0.1.0 made for pgvector."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "key_pages",
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("spacer", sa.LargeBinary()),
        sa.Column("entries", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_key_pages"),
    )
    if op.get_bind().dialect.name == "postgresql":
        # The extension itself stays: another program may use it.
        op.execute("DROP FUNCTION IF EXISTS copy_search_key CASCADE")
        op.execute("DROP TABLE IF EXISTS search_keys")
