"""Everything a site can configure. Each field is the environment variable PALMID_<NAME>."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

from platformdirs import user_data_path
from pydantic import Field, HttpUrl, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from palmid.encryption import Key, Keyring

MIN_KEY_LENGTH = 20
MOST_WORKERS = 8  # By default. Each has its own memory and connections, and threads use the other cores.
WEBHOOK_SECRET = "(whsec_)?([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2,3}={0,2})?"
ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]+)?")


def cores() -> int:
    """Those that this process may use, within a container's quota."""
    from joblib import cpu_count  # Slow to import.

    return int(cpu_count())


def _workers(threads: int) -> int:
    return min(threads, cores(), MOST_WORKERS) if sys.platform == "linux" else 1


def sqlite_url(file: str | os.PathLike[str]) -> str:
    return "sqlite:///" + re.sub("[%?]", lambda sign: quote(sign[0]), os.fspath(file))


def _listed(keys: SecretStr | None) -> list[str]:
    return keys.get_secret_value().replace(",", " ").split() if keys else []


class Settings(BaseSettings):
    """docs/settings.md explains each field."""

    model_config = SettingsConfigDict(
        env_prefix="PALMID_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data_dir: Path = Field(default_factory=lambda: user_data_path("palmid", appauthor=False))
    database_url: str = Field(
        default_factory=lambda fields: sqlite_url(fields["data_dir"] / "palmid.db"), repr=False
    )
    admin_key: SecretStr | None = None
    encryption_key: SecretStr | None = None
    old_encryption_keys: SecretStr | None = None

    fpir: float = Field(default=1e-4, ge=1e-9, le=0.01)
    fmr: float = Field(default=1e-5, ge=1e-9, le=0.01)

    train: bool = True
    retrain_delay_seconds: float = Field(default=3, ge=0, le=86_400)

    threads: int = Field(default_factory=cores, ge=1)
    workers: int = Field(default_factory=lambda fields: _workers(fields["threads"]), ge=1, le=256)
    max_waiting: int = Field(default=64, ge=0)
    max_body_mb: int = Field(default=64, ge=1)
    transfer_timeout_seconds: float = Field(default=60, gt=0)

    root_path: str = ""
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()

    rate_limit: float = Field(default=50, gt=0)
    failure_limit: int = Field(default=20, ge=1)
    failure_pause_seconds: float = Field(default=3, gt=0, le=600)

    audit_retention_days: float = Field(default=365, gt=0, le=36_500)
    erase_unseen_days: float | None = Field(default=None, gt=0, le=36_500)
    webhook_url: SecretStr | None = None  # Many receivers put a token in it.
    webhook_secret: SecretStr | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @property
    def keyring(self) -> Keyring:
        current, old = self.encryption_key, self.old_encryption_keys
        return Keyring(current.get_secret_value() if current else None, _listed(old))

    @field_validator("encryption_key")
    @classmethod
    def _is_a_key(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None:
            Key(key.get_secret_value())
        return key

    @field_validator("old_encryption_keys")
    @classmethod
    def _are_former_keys(cls, keys: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if [*map(Key, _listed(keys))] and not info.data.get("encryption_key"):
            raise ValueError("needs the new key in PALMID_ENCRYPTION_KEY")
        return keys

    @field_validator("workers")
    @classmethod
    def _can_be_forked(cls, workers: int) -> int:
        if workers > 1 and sys.platform != "linux":
            raise ValueError("must be 1 on this system: only Linux can run several")
        return workers

    @field_validator("root_path")
    @classmethod
    def _plain_path(cls, path: str) -> str:
        parts = [part for part in path.strip().split("/") if part]
        if not all(re.fullmatch(r"[\w~-][\w.~-]*", part, re.ASCII) for part in parts):
            raise ValueError("must be a path such as /palmid, of ASCII letters, digits and . _ ~ -")
        return "".join(f"/{part}" for part in parts)

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _as_browsers_send_them(cls, given: str | tuple[str, ...]) -> list[str]:
        listed = given.replace(",", " ").split() if isinstance(given, str) else given
        origins = [origin.lower().rstrip("/") for origin in listed]
        if not all(ORIGIN.fullmatch(origin) for origin in origins):
            raise ValueError("must list origins such as https://app.example.com, with no path or wildcard")
        return [origin.removesuffix(":443" if origin.startswith("https:") else ":80") for origin in origins]

    @field_validator("admin_key")
    @classmethod
    def _strong_and_sendable(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None:
            text = key.get_secret_value()
            if len(text) < MIN_KEY_LENGTH:
                raise ValueError(f"must have at least {MIN_KEY_LENGTH} characters")
            if not (text.isascii() and text.isprintable()) or text != text.strip():
                raise ValueError("must be printable ASCII with no space at either end, to fit in a header")
        return key

    @field_validator("webhook_url")
    @classmethod
    def _of_the_web(cls, url: SecretStr | None) -> SecretStr | None:
        try:
            return url and SecretStr(str(HttpUrl(url.get_secret_value())))
        except ValueError:
            raise ValueError("must be an http:// or https:// URL") from None

    @field_validator("webhook_secret")
    @classmethod
    def _signs_the_webhook(cls, secret: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        text = secret.get_secret_value().strip() if secret else ""
        if info.data.get("webhook_url") and not re.fullmatch(WEBHOOK_SECRET, text):
            raise ValueError(
                "must be 24 or more bytes in base64, as from: echo whsec_$(openssl rand -base64 32)"
            )
        return SecretStr(text) if text else None
