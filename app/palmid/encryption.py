"""Authenticated encryption under a site's key: AES-256-GCM for values, and Cobblestone-256 for streams."""

import base64
import os
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

KEY_BYTES = 32
ID_BYTES = 8
NONCE_BYTES = 12  # Random, which is safe for four billion values under one key.
SEALED = b"\0palmid\1"  # Begins whatever is encrypted. The key's id follows.
HEADER_BYTES = len(SEALED) + ID_BYTES
CHUNK_BYTES = 1 << 20

DAMAGED = "is damaged, or was changed after it was encrypted"


class SealError(Exception):
    """Something cannot be decrypted. The message completes a sentence that begins with what it is."""


class Key:
    def __init__(self, text: str) -> None:
        digits = text.strip().rstrip("=").translate(str.maketrans("-_", "+/"))
        try:
            secret = base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
        except ValueError:
            secret = b""
        if len(secret) != KEY_BYTES:
            raise ValueError(
                f"must be {KEY_BYTES} bytes in base64, as `openssl rand -base64 {KEY_BYTES}` prints"
            )
        self.id = _derive(secret, b"id")[:ID_BYTES]
        self.values = AESGCM(_derive(secret, b"values"))
        self.streams = _derive(secret, b"streams")


def _derive(secret: bytes, purpose: bytes) -> bytes:
    return HKDF(SHA256(), KEY_BYTES, salt=None, info=b"palmid " + purpose).derive(secret)


class Keyring:
    """Encrypts with the current key, if there is one, and decrypts with any. `label` names the data."""

    def __init__(self, current: str | None = None, old: Iterable[str] = ()) -> None:
        self._current = Key(current) if current else None
        self._keys = {key.id: key for key in (*map(Key, old), self._current) if key}
        self.key_id = self._current.id if self._current else None

    def find(self, key_id: bytes) -> Key:
        if key := self._keys.get(key_id):
            return key
        if self._current is None:
            raise SealError("is encrypted, and PALMID_ENCRYPTION_KEY is not set")
        raise SealError(
            "is encrypted with another key than PALMID_ENCRYPTION_KEY or any in PALMID_OLD_ENCRYPTION_KEYS"
        )

    def seal(self, value: bytes, label: bytes) -> bytes:
        if (key := self._current) is None:
            return value
        nonce = os.urandom(NONCE_BYTES)
        return b"".join((SEALED, key.id, nonce, key.values.encrypt(nonce, value, label)))

    def open(self, value: bytes, label: bytes) -> bytes:
        """A value that was never sealed comes back as it is."""
        if not value.startswith(SEALED):
            return value
        key, body = self.find(value[len(SEALED) : HEADER_BYTES]), memoryview(value)[HEADER_BYTES:]
        try:
            return key.values.decrypt(body[:NONCE_BYTES], body[NONCE_BYTES:], label)
        except (InvalidTag, ValueError):
            raise SealError(DAMAGED) from None

    def seal_stream(self, chunks: Iterable[bytes], label: bytes) -> Iterator[bytes]:
        if (key := self._current) is None:
            yield from chunks
            return
        encryptor = Cobblestone256Encryptor(key.streams, label)
        yield SEALED + key.id
        yield from map(encryptor.update, chunks)
        yield encryptor.finalize()

    def open_stream(self, file: BinaryIO, label: bytes) -> Iterator[bytes]:
        """Only the end of the stream proves it whole."""
        header = file.read(HEADER_BYTES)
        if not header.startswith(SEALED):
            yield header
            yield from chunks_of(file)
            return
        decryptor = Cobblestone256Decryptor(self.find(header[len(SEALED) :]).streams, label)
        try:
            yield from map(decryptor.update, chunks_of(file))
            yield decryptor.finalize()
        except InvalidTag:
            raise SealError(DAMAGED) from None


def chunks_of(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK_BYTES), b"")
