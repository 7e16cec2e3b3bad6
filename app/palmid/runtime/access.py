"""Who is calling, and what they may do."""

import hashlib
import secrets
from dataclasses import dataclass

from palmid.errors import RefusalError
from palmid.storage.records import Scope

ADMIN_NAME = "admin"
OPERATOR_NAME = "operator"  # In the audit log: someone at the server's own command line.


def generate_key() -> str:
    return f"palmid_{secrets.token_urlsafe(32)}"


def digest(key: str) -> bytes:
    """A fast hash is enough: generated keys are 256 random bits, and a chosen key is never stored."""
    return hashlib.sha256(key.encode()).digest()


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    scopes: tuple[Scope, ...]

    def may(self, scope: Scope) -> bool:
        return scope in self.scopes or "admin" in self.scopes

    def require(self, scope: Scope, purpose: str = "This route") -> None:
        if not self.may(scope):
            raise RefusalError("forbidden", f"{purpose} needs a key with the scope '{scope}'.")
