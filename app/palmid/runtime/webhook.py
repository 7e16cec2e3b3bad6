"""The feed of events, posted to the site's receiver in order and signed as Standard Webhooks specifies.

The audit log is the queue, and the database holds the place in it. One process at a time has the turn.
"""

import logging
import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx
from pydantic_core import to_json
from standardwebhooks import Webhook as Signer

from palmid.runtime.periodic import Periodic
from palmid.storage import feed
from palmid.storage.database import Database, StorageError
from palmid.storage.records import AuditEntry

log = logging.getLogger(__name__)

BATCH = 200
TURN_SECONDS = 2  # After this the place is saved, so a crash repeats little.
TIMEOUT_SECONDS = 10
LEASE = timedelta(seconds=25)  # A turn, and a last request that is slow both to connect and to be answered.
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 30


class Webhook:
    def __init__(self, database: Database, url: str, secret: str) -> None:
        self._database, self._url, self._signer = database, url, Signer(secret)
        self._client = httpx.Client(timeout=TIMEOUT_SECONDS)
        self._name = secrets.token_hex(8)
        self._pause = self._resume_at = 0.0
        self.waiting = 0  # As last seen, so that metrics need no database.
        self._place = ""  # After the last entry that the receiver took in this turn.
        self._thread = Periodic("webhook", self.deliver)
        self._closed = self._thread.stopping

    def start(self) -> None:
        self._thread.start()

    def deliver(self) -> None:
        """Post what is new, until the receiver has it all or fails."""
        while (
            not self._closed.is_set()
            and time.monotonic() >= self._resume_at
            and (entries := self._take_turn())
        ):
            end = time.monotonic() + TURN_SECONDS
            for entry in entries:
                if self._closed.is_set() or time.monotonic() > end or not self._post(entry):
                    break
                self._place = feed.cursor_after(entry)
            self._end_turn()

    def stop(self) -> None:
        """Hand the turn back without waiting for a slow receiver. The entry under way is sent again."""
        self._thread.stop(wait=False)
        with suppress(StorageError):  # The lease runs out by itself.
            self._end_turn()
        self._client.close()

    def _take_turn(self) -> list[AuditEntry]:
        with self._database.read() as connection:  # Most calls find nothing, and need not write.
            self.waiting = feed.undelivered(connection)
            cursor = feed.webhook_cursor(connection, self._name, LEASE)
            if cursor is None or not (entries := feed.read(connection, cursor, BATCH)[0]):
                return []
        with self._database.write() as connection:
            if feed.webhook_cursor(connection, self._name, LEASE) != cursor:
                return []
            feed.take_webhook(connection, self._name, LEASE)
        self._place = cursor
        return entries

    def _end_turn(self) -> None:
        if place := self._place:
            with self._database.write() as connection:
                feed.release_webhook(connection, self._name, place)
            self._place = ""

    def _post(self, entry: AuditEntry) -> bool:
        body = to_json({"type": entry.action, "timestamp": entry.at, "data": entry})
        message_id, now = feed.cursor_after(entry), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body),
        }
        try:
            reply = self._client.post(self._url, content=body, headers=headers)
            fault = None if reply.is_success else f"status {reply.status_code}"
        except httpx.HTTPError as error:
            fault = type(error).__name__  # Its text may hold the URL, which may hold a secret.
        if fault and not self._pause:
            log.warning("The webhook's receiver failed with %s. Events wait, and it is tried again.", fault)
        elif self._pause and not fault:
            log.info("The webhook's receiver is back.")
        self._pause = min(2 * self._pause or FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS) if fault else 0
        self._resume_at = time.monotonic() + self._pause
        return not fault
