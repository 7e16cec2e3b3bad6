"""Who is calling, and what they may do."""

import hashlib
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from palmid.errors import RefusalError
from palmid.storage.records import Action, Bar, Event, Key, Scope, Standing

ADMIN_NAME = "admin"
OPERATOR_NAME = "operator"  # In the audit log: the server itself, or someone at its command line.


def by_operator(action: Action, subject_id: str | None = None, detail: str | None = None) -> Event:
    return Event(datetime.now(UTC), OPERATOR_NAME, action, subject_id, detail=detail)


def generate_key() -> str:
    return f"palmid_{secrets.token_urlsafe(32)}"


def digest(key: str) -> bytes:
    """A fast hash is enough: generated keys are 256 random bits, and a chosen key is never stored."""
    return hashlib.sha256(key.encode()).digest()


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    scopes: tuple[Scope, ...]
    groups: tuple[str, ...] = ()  # With none, the caller sees everybody.
    expires_at: datetime | None = None

    @classmethod
    def of(cls, key: Key) -> "Caller":
        return cls(key.name, tuple(key.scopes), tuple(key.groups), key.expires_at)

    @property
    def expired(self) -> bool:
        return _past(self.expires_at)

    def may(self, scope: Scope) -> bool:
        return scope in self.scopes or "admin" in self.scopes or (scope == "read" and "manage" in self.scopes)

    def sees(self, groups: Collection[str]) -> bool:
        """Whether a subject with these groups exists for the caller."""
        return not self.groups or any(group in self.groups for group in groups)

    def bar(self, standing: Standing) -> Bar | None:
        """Why the caller must not be told that this subject matched, if there is a reason."""
        if not self.sees(standing.groups):
            return "not_in_group"
        if standing.suspended:
            return "suspended"
        return "expired" if _past(standing.valid_until) else None

    def require(self, scope: Scope, purpose: str = "This route") -> None:
        if not self.may(scope):
            raise RefusalError("forbidden", f"{purpose} needs a key with the scope '{scope}'.")

    def require_groups(self, groups: Collection[str]) -> None:
        if self.groups and (others := sorted(set(groups) - set(self.groups))):
            raise RefusalError("forbidden", f"This key cannot give or take the group '{others[0]}'.")

    def require_whole_site(self, purpose: str) -> None:
        if self.groups:
            raise RefusalError("forbidden", f"{purpose} affects everybody, so it needs a key without groups.")


def _past(moment: datetime | None) -> bool:
    return moment is not None and moment < datetime.now(UTC)
