"""What the commands that read folders of captures leave alone."""

SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}  # They hold thumbnails and deleted files.


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in SYSTEM_FOLDERS
