"""From a request to a service function: the key, the limits, and one hop to a worker thread."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar, TypeVarTuple

from fastapi import Request, Security
from fastapi.openapi.models import HTTPBearer
from fastapi.security.base import SecurityBase

from palmid.api.bodies import Arrival, Form, Inbox, header, parse
from palmid.api.journal import Journal
from palmid.api.metrics import Counts, Metrics
from palmid.api.pools import Pool
from palmid.errors import RefusalError
from palmid.runtime.access import Caller, digest
from palmid.runtime.replica import Snapshot
from palmid.runtime.service import Service
from palmid.services.context import Context
from palmid.sharing import Everywhere
from palmid.storage.records import Scope

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

CHORE_THREADS = 4


class Gate:
    """What all requests share. Searches have their own threads: no write or unknown key delays a door."""

    def __init__(self, service: Service) -> None:
        settings = service.settings
        self.service = service
        self.inbox = Inbox(settings)
        self.metrics = Metrics(service)
        self.journal = Journal(self.metrics)
        self.counts = Everywhere(self._counts)
        self.searches = Pool("search", settings.threads, settings.max_waiting, settings.workers)
        self.chores = Pool("chore", CHORE_THREADS, settings.max_waiting, settings.workers)
        self.checks = Pool("check", 1, settings.max_waiting, settings.workers)

    def _counts(self) -> Counts:
        self.journal.write()
        return self.metrics.counts()

    def require_ready(self) -> None:
        if not self.service.ready:
            raise RefusalError("starting", "The service is loading its gallery. Try again shortly.")

    def close(self) -> None:
        for pool in (self.searches, self.chores, self.checks):
            pool.close()
        self.journal.write()


@dataclass(slots=True)
class Call:
    """A request whose key was valid when last seen. `run` checks it again, against the database."""

    request: Request
    gate: Gate
    pool: Pool
    key_digest: bytes

    async def run(self, work: Callable[[Context, *Arguments], Result], *arguments: *Arguments) -> Result:
        return await self.pool.run(lambda: work(self._context(), *arguments))

    async def run_on_body(
        self, form: type[Form], work: Callable[[Context, *Arguments, Form], Result], *arguments: *Arguments
    ) -> Result:
        content_type = header(self.request, b"content-type")
        with Arrival(self.gate.inbox, self.request, form) as arrival:
            chunks = await arrival.receive()
            return await self.pool.run(
                lambda: work(self._context(), *arguments, parse(form, content_type, chunks))
            )

    def _context(self) -> Context:
        snapshot = self.gate.service.replica.current()
        caller = _caller(snapshot, self.key_digest)
        return Context(self.gate.service, snapshot, caller, self.request.scope["request_id"])


class Needs(SecurityBase):
    """The dependency that admits a key with the given scope, before any of the body is read."""

    scheme_name = "key"
    model = HTTPBearer(description="An admin key or a device key. Each route lists the scope that it needs.")

    def __init__(self, scope: Scope | None, *, instead: Scope | None = None) -> None:
        self._scope, self._instead = scope, instead

    def _lacking(self, caller: Caller) -> Scope | None:
        held = not self._scope or caller.may(self._scope) or (self._instead and caller.may(self._instead))
        return None if held else self._scope

    async def __call__(self, request: Request) -> Call:
        gate = gate_of(request)
        scheme, _, key = header(request, b"authorization").partition(" ")
        if scheme.lower() != "bearer":
            raise RefusalError("unauthorized", "Send a key in the header 'Authorization: Bearer KEY'.")
        gate.require_ready()
        key_digest, snapshot = digest(key.strip()), gate.service.replica.last_seen
        known = snapshot.callers.get(key_digest)
        if known is None or self._lacking(known):
            snapshot = await gate.checks.run(gate.service.replica.current)  # It may be new, or revoked.
        caller = request.scope["caller"] = _caller(snapshot, key_digest)
        gate.service.rate_limit.admit(caller)
        if scope := self._lacking(caller):
            caller.require(scope)
        return Call(request, gate, gate.searches if self._scope == "identify" else gate.chores, key_digest)


def gate_of(request: Request) -> Gate:
    gate: Gate = request.scope["gate"]
    return gate


def _caller(snapshot: Snapshot, key_digest: bytes) -> Caller:
    caller = snapshot.callers.get(key_digest)
    if caller is None:
        raise RefusalError("unauthorized", "This key is unknown or has been revoked.")
    if caller.expired:
        raise RefusalError("unauthorized", "This key has expired. Ask an admin for a new one.")
    return caller


AnyKey = Annotated[Call, Security(Needs(None))]
MayIdentify = Annotated[Call, Security(Needs("identify"), scopes=["identify"])]
MayInspect = Annotated[Call, Security(Needs("identify", instead="enroll"), scopes=["identify"])]
MayEnroll = Annotated[Call, Security(Needs("enroll"), scopes=["enroll"])]
MayRead = Annotated[Call, Security(Needs("read"), scopes=["read"])]
MayFollow = Annotated[Call, Security(Needs("events"), scopes=["events"])]
MayManage = Annotated[Call, Security(Needs("manage"), scopes=["manage"])]
MayMonitor = Annotated[Call, Security(Needs("monitor"), scopes=["monitor"])]
IsAdmin = Annotated[Call, Security(Needs("admin"), scopes=["admin"])]
