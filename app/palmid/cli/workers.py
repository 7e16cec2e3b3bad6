"""Serving from one process, or from several that are forked once the gallery is loaded, and so share it."""

import asyncio
import errno
import logging
import signal
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from types import FrameType
from typing import Any, NoReturn

import uvicorn

from palmid import sharing
from palmid.api.connections import impatient_http
from palmid.api.main import create_app
from palmid.cli import stopping
from palmid.runtime.service import Service
from palmid.settings import Settings

log = logging.getLogger(__name__)

# A proxy must be the one to close an idle connection, or a request may cross the close and get a 502.
# Caddy keeps one for 120 seconds, and Google's load balancer for 600.
IDLE_SECONDS = 620

Listeners = list[socket.socket]  # One for each of the host's addresses.


class Server(uvicorn.Server):
    """`run` ends by raising the signal that stopped it."""

    others: Sequence[BaseProcess] = ()
    _interrupts = 0

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """uvicorn takes a SIGINT after any signal for an order to drop everything, audit entries included.

        One Ctrl-C reaches a worker along with its parent's SIGTERM, so only a second one may count as that.
        """
        self._interrupts += sig == signal.SIGINT
        stopping.start_countdown()
        for other in self.others:
            other.terminate()
        super().handle_exit(sig if self._interrupts > 1 else signal.SIGTERM, frame)

    async def shutdown(self, sockets: Listeners | None = None) -> None:
        for listener in self.servers:
            listener.close()
        await asyncio.sleep(0.05)  # Whoever has just connected gets to send a request.
        await super().shutdown(sockets)


def serve(settings: Settings, host: str, port: int) -> None:
    app = create_app(settings)

    def server(**options: Any) -> Server:
        config = uvicorn.Config(
            app,
            host=host,
            port=port,
            http=impatient_http(settings.transfer_timeout_seconds),
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=stopping.GRACE_SECONDS,
            **options,
        )
        return Server(config)

    if settings.workers == 1:
        server().run()
    else:
        # It keeps no connection, so that it breaks none when it goes.
        stand_in = server(lifespan="off", headers=[("connection", "close")])
        _serve_together(app.state.gate.service, stand_in, server(), _listen(host, port, settings.workers))


def _serve_together(
    service: Service, stand_in: Server, server: Server, listeners: list[Listeners]
) -> NoReturn:
    def keep(worker: int) -> Listeners:
        own = listeners.pop(worker)
        for listener in _all(listeners):
            listener.close()
        return own

    def work(worker: int) -> None:
        service.leads = False
        _run_quietly(server, keep(worker))

    service.database.close()
    loading = sharing.start(lambda: _run_quietly(stand_in, _all(listeners)))  # It answers health checks.
    try:
        service.load_first()
    finally:
        loading.terminate()
        loading.join(1)
        loading.kill()
        loading.join()

    service.database.close()
    try:
        server.others = sharing.fork(len(listeners), work)
    except OSError as error:
        sys.exit(f"Cannot start the workers: {error.strerror}. They need /dev/shm. Or set PALMID_WORKERS=1.")
    watcher = threading.Thread(target=_end_together, args=(server,), name="workers", daemon=True)
    watcher.start()
    with suppress(KeyboardInterrupt):
        server.run(keep(0))
    server.handle_exit(signal.SIGTERM, None)  # In case the signal came before the server's start.
    watcher.join()
    stopping.leave()


def _run_quietly(server: Server, listeners: Listeners) -> NoReturn:
    """One process telling of its start and stop is enough."""
    logger = logging.getLogger("uvicorn")
    logger.setLevel(max(logger.level, logging.WARNING))
    with suppress(KeyboardInterrupt):
        server.run(listeners)
    stopping.leave()


def _end_together(server: Server) -> None:
    """No worker is replaced: it may have died holding a lock, and a process with threads cannot fork."""
    running = {other.sentinel: other for other in server.others}
    while running:
        ended = running.pop(wait(list(running))[0])  # type: ignore[arg-type]
        ended.join()
        if ended.exitcode:
            log.error("Worker process %s ended with status %d. The service stops.", ended.pid, ended.exitcode)
            stopping.failed.set()
        server.handle_exit(signal.SIGTERM, None)


def _listen(host: str, port: int, workers: int) -> list[Listeners]:
    """Linux deals connections out among sockets that share a port. On one socket, the quickest takes all."""
    first: Listeners = []
    found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    for family, *_, address in dict.fromkeys(found):
        try:
            first.append(listener := socket.create_server(address, family=family))
        except OSError as error:
            if len(found) == 1 or error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                raise
        else:
            # Only now, so that a port which another service has is refused, and not shared with it.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            log.info("Listening on %s, port %d, with %d workers.", *listener.getsockname()[:2], workers)
    return [first] + [
        [socket.create_server(like.getsockname(), family=like.family, reuse_port=True) for like in first]
        for _ in range(1, workers)
    ]


def _all(listeners: list[Listeners]) -> Listeners:
    return [listener for own in listeners for listener in own]
