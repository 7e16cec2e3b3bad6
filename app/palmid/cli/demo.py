"""`palmid demo`: a throwaway server with a gallery of generated palms."""

import os
import secrets
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import palmid
from palmid.cli.exits import reporting
from palmid.cli.palms import show_decision
from palmid.cli.terminal import progress_bar, say
from palmid.cli.train import finished
from palmid.errors import RefusalError

if TYPE_CHECKING:
    from palmid import Gallery

SUBJECTS = 40
ENROLLED_SHOTS = 3
RETURNING = 7  # The subject who comes back.
STRANGER, NEWCOMER = SUBJECTS + 1, SUBJECTS + 2


def demo(
    port: Annotated[int, typer.Option(min=0, max=65535, help="If taken, a free one is used.")] = 8000,
    browser: Annotated[
        bool | None, typer.Option(help="Open the console.", show_default="at a terminal")
    ] = None,
) -> None:
    """Try palmid on your own hand, in a temporary gallery. Ignores every PALMID_* setting."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up, as for Ctrl-C.
    port, key = _free_port(port), secrets.token_urlsafe(24)
    url = f"http://127.0.0.1:{port}"
    welcome = f"{url}/#enrol?key={key}"  # A browser never sends what follows the #.
    say("Starting a server with a temporary gallery. The first start takes longer: it compiles the matcher.")
    with (
        suppress(KeyboardInterrupt),
        reporting(as_json=False),
        tempfile.TemporaryDirectory(prefix="palmid-demo-") as folder,
        _server(Path(folder), port, key) as server,
        palmid.connect(url, key, trust_env=False) as gallery,
    ):
        _wait_until_ready(gallery, server, Path(folder))
        if sys.stdout.isatty() if browser is None else browser:
            webbrowser.open(welcome)
        _fill_gallery(gallery)
        _show_searches(gallery)
        _write_samples(Path(folder))
        typer.echo(
            f"\nConsole   {url}/\nAPI docs  {url}/docs\nDemo key  {key}\n\n"
            "To try curl on generated images, run this in another terminal:\n"
            f"  cd {shlex.quote(folder)} && export PALMID_URL={url} PALMID_KEY={key}\n\n"
            "Now your own hand: open this, type your name, and show your palm to the camera.\n"
            f"  {welcome}\n\n"
            "Nothing leaves this computer. Ctrl-C stops the demo and deletes its gallery, your palm included."
        )
        server.wait()
        raise _stopped(Path(folder))


def _free_port(wanted: int) -> int:
    try:
        listener = socket.create_server(("127.0.0.1", wanted))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    with listener:
        return int(listener.getsockname()[1])


@contextmanager
def _server(folder: Path, port: int, key: str) -> Iterator[subprocess.Popen[bytes]]:
    from palmid.settings import sqlite_url

    environment = {
        name: value for name, value in os.environ.items() if not name.upper().startswith("PALMID_")
    }
    environment |= {"PALMID_DATABASE_URL": sqlite_url(folder / "demo.db"), "PALMID_ADMIN_KEY": key}
    command = [sys.executable, "-m", "palmid.cli", "serve", "--host", "127.0.0.1", "--port", str(port)]
    with (
        (folder / "server.log").open("w") as log,
        subprocess.Popen(command, env=environment, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            yield server
        finally:
            server.terminate()
            server.wait()


def _wait_until_ready(gallery: "Gallery", server: subprocess.Popen[bytes], folder: Path) -> None:
    while server.poll() is None:
        with suppress(RefusalError):
            gallery.whoami()
            return
        time.sleep(0.2)
    raise _stopped(folder)


def _stopped(folder: Path) -> RefusalError:
    last_lines = (folder / "server.log").read_text(errors="replace").splitlines()[-3:]
    return RefusalError("server_stopped", f"The server stopped. {' '.join(last_lines)}")


def _png(identity: int, shot: int) -> bytes:
    from palmid.capture import encode_roi
    from palmid.synthetic.palm import generate_palm

    return encode_roi(generate_palm(identity, shot))


def _name(identity: int) -> str:
    return f"generated-{identity:02}"


def _fill_gallery(gallery: "Gallery") -> None:
    with progress_bar() as bar:
        for identity in bar.track(range(1, SUBJECTS + 1), description="Enrolling"):
            images = [_png(identity, shot) for shot in range(ENROLLED_SHOTS)]
            gallery.enroll(_name(identity), images, hand="left" if identity % 2 else "right")
    finished(gallery, gallery.start_training())
    say(f"Enrolled {SUBJECTS} generated palms and trained a model.")


def _show_searches(gallery: "Gallery") -> None:
    for identity, who in ((RETURNING, _name(RETURNING)), (STRANGER, "a stranger")):
        typer.echo(f"\nA new capture of {who}:")
        show_decision(gallery.identify(_png(identity, ENROLLED_SHOTS), top_k=3))


def _write_samples(folder: Path) -> None:
    from palmid.capture import encode_roi
    from palmid.synthetic.hand import generate_hand

    for shot in (1, 2, 3):
        (folder / f"palm-{shot}.png").write_bytes(_png(NEWCOMER, shot))
    (folder / f"{_name(RETURNING)}.png").write_bytes(encode_roi(generate_hand(RETURNING, ENROLLED_SHOTS)))
    (folder / "stranger.png").write_bytes(encode_roi(generate_hand(STRANGER)))
