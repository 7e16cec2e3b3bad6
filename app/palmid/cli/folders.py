"""Reading a folder that holds a folder of captures per subject."""

import mimetypes
import re
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from palmid.files import is_hidden


@dataclass
class Tree:
    captures: dict[str, dict[str | None, list[Path]]] = field(default_factory=dict)  # By subject, then hand.
    skipped: list[Path] = field(default_factory=list)


def read_tree(root: Path) -> Tree:
    tree = Tree()
    for entry in sorted(root.iterdir()):
        for file in _files(entry):
            subject_id, *below = parts = file.relative_to(root).parts
            if below and not any(map(is_hidden, parts)) and _is_image(file):
                tree.captures.setdefault(subject_id, {}).setdefault(_hand(below), []).append(file)
            else:
                tree.skipped.append(file)
    return tree


def _files(entry: Path) -> list[Path]:
    """The files at or below `entry`. A hidden folder, or a link back to a parent, counts as one file."""
    if not entry.is_dir() or is_hidden(entry.name) or entry.resolve() in map(Path.resolve, entry.parents):
        return [entry]
    return [file for child in sorted(entry.iterdir()) for file in _files(child)]


def _is_image(file: Path) -> bool:
    """Whether its name or its first bytes say so. A damaged image is to be reported, not skipped."""
    if not file.is_file():
        return False
    if (mimetypes.guess_type(file.name)[0] or "").startswith("image/"):
        return True
    try:
        Image.open(file).close()
    except UnidentifiedImageError:
        return False
    except (Image.DecompressionBombError, OSError, ValueError):
        pass  # Sending it gives the reason.
    return True


def _hand(parts: list[str]) -> str | None:
    """`left` or `right`, where just one of them is a word of the path."""
    words = set(re.findall(r"[^\W\d_]+", "/".join(parts).lower())) & {"left", "right"}
    return words.pop() if len(words) == 1 else None
