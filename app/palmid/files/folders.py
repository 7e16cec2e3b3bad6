"""Reading a folder of captures for `import` and `evaluate`: which files are images, and of which hand."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image, UnidentifiedImageError

SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}  # They hold thumbnails and deleted files.
# A damaged image, or one in a format that the service refuses, is to be reported and not skipped.
SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pnm"}
    | {".gif", ".heic", ".heif", ".avif", ".jp2", ".jxl"}
)
HAND = re.compile(r"(?<![^\W\d_])(?:left|right)(?![^\W\d_])", re.IGNORECASE)  # With no letter beside it.


@dataclass
class Tree:
    captures: dict[str, dict[str | None, list[Path]]] = field(default_factory=dict)  # By subject, then hand.
    skipped: list[Path] = field(default_factory=list)


def read_tree(root: Path) -> Tree:
    """Take each folder in `root` for a subject."""
    tree = Tree()
    for file, is_image in walk(root):
        subject_id, *below = file.relative_to(root).parts
        if below and is_image:
            tree.captures.setdefault(subject_id, {}).setdefault(hand_of(*below), []).append(file)
        else:
            tree.skipped.append(file)
    return tree


def walk(folder: Path) -> list[tuple[Path, bool]]:
    """Return each file under `folder`, in order, and whether it is an image.

    A hidden folder, or a link back to a parent, counts as one file.
    """
    return list(_walk(folder, {path.resolve() for path in (folder, *folder.parents)}))


def _walk(folder: Path, above: set[Path]) -> Iterator[tuple[Path, bool]]:
    for entry in sorted(folder.iterdir()):
        hidden = entry.name.startswith(".") or entry.name in SYSTEM_FOLDERS
        if entry.is_dir() and not hidden and (real := entry.resolve()) not in above:
            yield from _walk(entry, above | {real})
        else:
            yield entry, not hidden and _is_image(entry)


def hand_of(*names: str) -> str | None:
    """Return `left` or `right`, where just one of them is a word of these folder and file names."""
    words = {word.lower() for word in HAND.findall("/".join(names))} & {"left", "right"}
    return words.pop() if len(words) == 1 else None


def _is_image(file: Path) -> bool:
    """Whether its name or its first bytes say so."""
    if not file.is_file():
        return False
    if file.suffix.lower() in SUFFIXES:
        return True
    try:
        Image.open(file).close()
    except UnidentifiedImageError:
        return False
    except (Image.DecompressionBombError, OSError, ValueError):
        pass  # Reading it as a capture gives the reason.
    return True
