"""`palmid backup`, `palmid restore` and `palmid decrypt`. They read the service's own settings."""

import signal
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from palmid.cli.service_settings import configured
from palmid.cli.terminal import count, say

if TYPE_CHECKING:
    from palmid.settings import Settings

Source = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
Target = Annotated[Path, typer.Argument(dir_okay=False, readable=False)]


def backup(file: Target) -> None:
    """Save the whole database, with keys and the audit log, while it serves. Only you can read the file."""
    from palmid.runtime.backup import back_up

    with _tidily() as settings:
        back_up(settings, file)
        say(f"Backed up to {file}, {'encrypted' if settings.encryption_key else 'not encrypted'}.")


def restore(
    file: Source,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    undo_erasures: Annotated[
        bool, typer.Option("--undo-erasures", help="Bring back the subjects and samples erased since.")
    ] = False,
    undo_revocations: Annotated[
        bool, typer.Option("--undo-revocations", help="Bring back the keys revoked since.")
    ] = False,
) -> None:
    """Replace the gallery and the keys with a backup's. Running replicas follow at their next request."""
    from palmid.runtime import backup
    from palmid.runtime.setup import open_database, settle_admin_key

    with _tidily() as settings, backup.opened(settings, file) as copy:
        if not yes:
            question = f"Replace the gallery with the {count(backup.size(copy), 'subject')} of the backup?"
            typer.confirm(f"{question} Whoever has enrolled since is lost.", abort=True, err=True)
        with closing(open_database(settings)) as database:
            done = backup.restore(
                database, copy, undo_erasures=undo_erasures, undo_revocations=undo_revocations
            )
            say(f"Restored {count(done.subjects, 'subject')}.")
            if done.still_erased or done.still_revoked:
                erased, revoked = count(done.still_erased, "subject"), count(done.still_revoked, "key")
                say(f"Left out: {erased} erased and {revoked} revoked since.")
            if settings.admin_key:  # It ends a generated one in the backup, as a start would.
                settle_admin_key(database, settings)


def decrypt(file: Source, plain: Target) -> None:
    """Copy an export without its encryption, as to give a person their data. Needs PALMID_ENCRYPTION_KEY."""
    from palmid.files.archive import Archive
    from palmid.files.drafts import replacing

    with _tidily() as settings:
        with (
            Archive(file, settings.keyring) as archive,
            replacing(plain) as draft,
            draft.open("wb") as output,
        ):
            output.writelines(archive.decrypted())
        say(f"Wrote {plain}, which is not encrypted.")


def _tidily() -> AbstractContextManager["Settings"]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up, as for Ctrl-C.
    return configured()
