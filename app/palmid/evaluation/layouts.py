"""Tell from the paths in a folder which palm, session and shot each image is."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from palmid.evaluation.errors import EvaluationError
from palmid.files.folders import HAND, SUFFIXES, hand_of, walk

FIELDS = ("palm", "hand", "session", "shot")


@dataclass(frozen=True)
class Shot:
    path: Path
    name: str  # The path within the folder.
    palm: str
    session: str
    number: str


@dataclass(frozen=True)
class Layout:
    """A regular expression for the end of a path without its suffix, with some of `FIELDS` as groups."""

    name: str
    expression: str
    shots_in_a_row: int | None = None  # Files are numbered from 1 through all palms, this many for each.

    def read(self, folder: Path, path: Path) -> Shot | None:
        match = re.search(f"(?:^|/)(?:{self.expression})$", as_text(path.with_suffix("")), re.IGNORECASE)
        if match is None:
            return None
        name = as_text(path.relative_to(folder))
        palm, hand, session, number = (match.groupdict().get(field) or "" for field in FIELDS)
        if self.shots_in_a_row:
            palm = str((int(number) - 1) // self.shots_in_a_row + 1)
        return Shot(path, name, f"{palm} {hand.lower()}" if hand else palm, session, number or name)


class Folders(Layout):
    """A folder for each palm, or for each person, with the hands named as for `palmid import`."""

    def read(self, folder: Path, path: Path) -> Shot:
        name = as_text(path.relative_to(folder))
        parts = name.split("/") if path.parent != folder else [as_text(Path(folder.name)), name]
        owner = -3 if len(parts) > 2 and HAND_FOLDER.fullmatch(parts[-2]) else -2
        palm = " ".join(filter(None, [parts[owner], hand_of(*parts[owner + 1 :])]))
        shot = as_text(Path(path.stem))
        session = re.match(self.expression, HAND.sub("", shot))
        return Shot(path, name, palm, session["session"] if session else "", shot)


HAND_FOLDER = re.compile(r"(?:left|right)[\W_]*(?:hand|palm)?", re.IGNORECASE)
FOLDERS = Folders("folders", r"[\W_]*(?P<session>\d+)_\d")
PRESETS = (
    Layout("tongji", r"session(?P<session>[12])/(?P<shot>\d{5})", shots_in_a_row=10),
    Layout("polyu", r"PolyU_(?P<palm>\d+)_(?P<session>[FS])_(?P<shot>\d+)"),
    Layout("polyu-ms", r"(?:Red|Green|Blue|NIR)/(?P<palm>\d+)/(?P<session>[12])_(?P<shot>\d+)(?:_s)?"),
    Layout("iitd", r"(?P<hand>Left|Right)(?: Hand)?/(?P<palm>\d{3})_(?P<shot>\d+)"),
    Layout("casia", r"(?P<palm>\d{4})_[mf]_(?P<hand>[lr])_(?P<shot>\d+)"),
)


def parse_layout(pattern: str) -> Layout:
    """Return the preset of this name, or the layout of a pattern such as `{palm}_{session}_{shot}`."""
    for layout in (FOLDERS, *PRESETS):
        if pattern == layout.name:
            return layout
    pieces = re.split(r"(\{[^{}]*\}|\*)", _without_suffix(pattern))
    fields = [piece[1:-1] for piece in pieces[1::2] if piece != "*"]
    if "palm" not in fields or not set(fields) <= set(FIELDS) or len(set(fields)) < len(fields):
        presets = ", ".join(layout.name for layout in (FOLDERS, *PRESETS))
        raise EvaluationError(
            "A pattern holds {palm}, and may hold {hand}, {session} and {shot}, each once. "
            f"Or name a preset: {presets}."
        )
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = ["[^/]*" if piece == "*" else f"(?P<{piece[1:-1]}>[^/]+)" for piece in pieces[1::2]]
    return Layout(pattern, "".join(pieces))


def find_shots(folder: Path, pattern: str | None = None) -> tuple[list[Shot], Layout]:
    """Return every image under the folder, in order of palm, session and shot, and their layout."""
    folder = Path(os.path.abspath(folder))  # noqa: PTH100 (resolving links would lose their names)
    paths = [path for path, is_image in walk(folder) if is_image]
    if not paths:
        raise EvaluationError(f"There are no images in {folder}.")
    layout = parse_layout(pattern) if pattern else _recognise(folder, paths)
    shots: dict[tuple[str, str, str], Shot] = {}
    for path in paths:
        shot = layout.read(folder, path)
        if shot is None:
            raise EvaluationError(f"{path.relative_to(folder)} does not fit the pattern {layout.name}.")
        twin = shots.setdefault((shot.palm, shot.session, shot.number), shot)
        if twin is not shot:
            raise EvaluationError(
                f"{twin.name} and {shot.name} are the same shot of the same palm. "
                "Choose a folder with one band or version of each image, or a pattern that tells them apart."
            )
    return [shots[key] for key in sorted(shots, key=lambda key: list(map(_natural, key)))], layout


def as_text(path: Path) -> str:
    """Spell out the bytes of a name that are not valid text."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def _recognise(folder: Path, paths: list[Path]) -> Layout:
    """Try the databases first: their folders hold sessions, hands or people, which would pass for palms."""
    for layout in PRESETS:
        if 2 * sum(layout.read(folder, path) is not None for path in paths) > len(paths):
            return layout
    for path in paths:
        folders = path.relative_to(folder).parts[:-1]
        if not (len(folders) == 1 or (len(folders) == 2 and HAND_FOLDER.fullmatch(folders[1]))):
            raise EvaluationError(
                f"{path.relative_to(folder)} is not directly in a palm's folder. Keep one folder for each "
                "palm, or describe the names with --pattern, such as '{palm}_{session}_{shot}'."
            )
    return FOLDERS


def _without_suffix(pattern: str) -> str:
    stem, dot, suffix = pattern.rpartition(".")
    return stem if dot + suffix.lower() in SUFFIXES | {".*"} else pattern


def _natural(text: str) -> list[str | int]:
    """Sort 2 before 10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", text))]
