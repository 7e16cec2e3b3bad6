"""The schema. Every change here needs a migration in migrations/versions."""

import secrets
from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)
from sqlalchemy.engine.default import DefaultExecutionContext

from palmid.storage.sealed import Sealed, SealedJson

MARK_BYTES = 16


class Moment(TypeDecorator[datetime]):
    """A time in UTC, which SQLite stores without its zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


def now() -> datetime:
    return datetime.now(UTC)


def new_mark() -> bytes:
    """See `erasures`."""
    return secrets.token_bytes(MARK_BYTES)


def spacer() -> Column[bytes]:
    """Makes the columns after it erasable without trace in SQLite.

    When SQLite moves rows between pages it can leave copies of their first bytes behind, which
    `secure_delete` never clears. What lies past a row's first page is never moved, and is cleared.
    """
    return Column("spacer", LargeBinary, default=_page_of_zeros)


def _page_of_zeros(context: DefaultExecutionContext) -> bytes:
    return bytes(context.root_connection.info.get("sqlite_page_bytes", 0))


# SQLite numbers only INTEGER keys, and reuses their numbers unless a table asks for AUTOINCREMENT.
Id = BigInteger().with_variant(Integer, "sqlite")

schema = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)

# One row: see `records.State`.
state = Table(
    "state",
    schema,
    Column("revision", BigInteger, nullable=False),
    Column("stamp", BigInteger, nullable=False, server_default="0"),
    Column("gallery_revision", BigInteger, nullable=False),
    Column("keys_revision", BigInteger, nullable=False),
    Column("model_version", BigInteger),
    Column("subjects", BigInteger, nullable=False),
    Column("recipe", JSON, nullable=False),
    Column("changed_at", Moment),
    Column("stale_since", Moment),
)

# The stamps of recent revisions.
history = Table(
    "history",
    schema,
    Column("revision", BigInteger, primary_key=True, autoincrement=False),
    Column("stamp", BigInteger, nullable=False),
)

subjects = Table(
    "subjects",
    schema,
    Column("id", Text, primary_key=True),
    Column("folded_id", Text, nullable=False),  # The two databases disagree on the case of non-ASCII text.
    Column("created_at", Moment, nullable=False, default=now),
    spacer(),
    Column("metadata", SealedJson("metadata"), nullable=False),
)

# See `directory`.
directory = Table(
    "directory",
    schema,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("subjects", Integer, nullable=False),
    spacer(),
    Column("texts", Sealed("directory"), nullable=False),
)

# Apart from `subjects`, so that neither loading these nor noting a match touches any metadata.
standings = Table(
    "standings",
    schema,
    Column("subject_id", ForeignKey("subjects.id", ondelete="CASCADE"), primary_key=True),
    Column("revision", BigInteger, nullable=False, index=True),  # Of the last change to what they may do.
    Column("suspended", Boolean, nullable=False, default=False),
    Column("valid_until", Moment),
    Column("last_seen", Moment),
    Column("unseen_since", Moment, nullable=False, index=True),  # A `clock.stamp`.
)

memberships = Table(
    "memberships",
    schema,
    Column("subject_id", ForeignKey("subjects.id", ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Index(None, "name", "subject_id"),
)

renames = Table(
    "renames",
    schema,
    Column("subject_id", ForeignKey("subjects.id", ondelete="CASCADE"), primary_key=True),
    Column("revision", BigInteger, primary_key=True, index=True),
    Column("former_id", Text, nullable=False),
)

palms = Table(
    "palms",
    schema,
    Column("id", Id, primary_key=True),
    Column("subject_id", ForeignKey("subjects.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("hand", Text),
    sqlite_autoincrement=True,
)

samples = Table(
    "samples",
    schema,
    Column("id", Id, primary_key=True),
    Column("palm_id", ForeignKey("palms.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("revision", BigInteger, nullable=False),
    Column("created_at", Moment, nullable=False, default=now),
    Column("template_version", Integer, nullable=False, index=True),
    spacer(),
    Column("digest", Sealed("digest"), nullable=False),
    Column("template", Sealed("template"), nullable=False),
    Column("mark", LargeBinary, default=new_mark, index=True),
    Index(None, "revision", "id"),
    sqlite_autoincrement=True,
)

# Apart from the templates, so that loading the gallery reads no image.
rois = Table(
    "rois",
    schema,
    Column("sample_id", ForeignKey("samples.id", ondelete="CASCADE"), primary_key=True),
    spacer(),
    Column("png", Sealed("ROI"), nullable=False),
)

# See `key_pages`.
key_pages = Table(
    "key_pages",
    schema,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    spacer(),
    Column("entries", Sealed("page of keys"), nullable=False),
)

# How a replica learns that a sample has gone. A rename takes samples away and gives them back.
tombstones = Table(
    "tombstones",
    schema,
    Column("revision", BigInteger, primary_key=True),
    Column("sample_id", BigInteger, primary_key=True),
)

models = Table(
    "models",
    schema,
    Column("version", Id, primary_key=True),
    Column("created_at", Moment, nullable=False, default=now),
    Column("data", Sealed("model"), nullable=False),
    sqlite_autoincrement=True,
)

jobs = Table(
    "jobs",
    schema,
    Column("id", Id, primary_key=True),
    Column("status", Text, nullable=False, default="queued", index=True),
    Column("automatic", Boolean, nullable=False),
    Column("recipe", JSON, nullable=False),
    Column("progress", Double, nullable=False, default=0.0),
    Column("error", Text),
    Column("attempts", Integer, nullable=False, default=0),
    Column("leased_until", Moment),
    Column("model_version", BigInteger),
    Column("created_at", Moment, nullable=False, default=now),
    Column("started_at", Moment),
    Column("finished_at", Moment),
    sqlite_autoincrement=True,
)

keys = Table(
    "keys",
    schema,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("scopes", JSON, nullable=False),
    Column("digest", Sealed("key digest"), nullable=False),
    Column("created_at", Moment, nullable=False, default=now),
    Column("groups", JSON, nullable=False, server_default="[]"),
    Column("expires_at", Moment),
    Column("mark", LargeBinary, default=new_mark),
    sqlite_autoincrement=True,
)

erasures = Table(
    "erasures",
    schema,
    Column("id", Id, primary_key=True),
    Column("mark", LargeBinary, nullable=False, unique=True),
    Column("whole", Boolean, nullable=False),
    sqlite_autoincrement=True,
)

# One row: see `rekeying`.
encryption = Table(
    "encryption",
    schema,
    Column("key_id", LargeBinary),
    Column("leftovers", Boolean, nullable=False),  # The files may still hold what was there before.
)

# Every name that a key has ever had.
key_names = Table("key_names", schema, Column("name", Text, primary_key=True))

audit = Table(
    "audit",
    schema,
    Column("id", Id, primary_key=True),
    Column("at", Moment, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("subject_id", Text),
    Column("outcome", Text, nullable=False),
    Column("detail", Text),
    Column("request_id", Text),
    Column("kept_from", Moment),  # The steady time of its writing.
    Column("last_groups", Text),  # Its subject's once erased; with no subject, its key's.
    Index(None, "at", "id"),
    Index(None, "actor", "at"),
    Index(None, "action", "at"),
    Index(None, "subject_id", "at"),
    Index(None, "outcome", "at"),
    sqlite_autoincrement=True,
)

# One row: see `feed`.
webhook = Table(
    "webhook",
    schema,
    Column("cursor", Text, nullable=False),
    Column("holder", Text),
    Column("leased_until", Moment),
)

# One row: see `clock`.
clock = Table("clock", schema, Column("steady", Moment, nullable=False))

failure_runs = Table(
    "failure_runs",
    schema,
    Column("name", Text, primary_key=True),
    Column("length", Integer, nullable=False),
    Column("last_at", Moment, nullable=False),
)
