"""`palmid import`."""

import json
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from palmid.cli.client import Client, Exit, Failure, Json, connect
from palmid.cli.intake import FULL, Image, Intake, Pile
from palmid.cli.palms import Kind
from palmid.cli.subjects import subject_path
from palmid.cli.terminal import AsJson, count, progress_bar, say, show_json

if TYPE_CHECKING:
    from palmid.archive import Subject

WORKERS = 4


@dataclass
class Report:
    subjects: int = 0
    added: int = 0
    already_enrolled: int = 0
    skipped: list[Json] = field(default_factory=list)
    refused: list[Json] = field(default_factory=list)
    training_job: int | None = None

    def include(self, intake: Intake) -> None:
        images = [image for pile in intake.piles for image in pile.images]
        self.subjects += intake.confirmed
        self.added += intake.added
        self.already_enrolled += len(images) - len(intake.problems) - intake.added
        for image in images:
            if problem := intake.problems.get(image):
                entry = {"file": image.name, "code": problem["code"], "detail": problem["detail"]}
                (self.skipped if problem["code"] == FULL else self.refused).append(entry)


def import_subjects(
    path: Annotated[Path, typer.Argument(exists=True, help="A folder of subjects' folders, or an export.")],
    two_hands: Annotated[
        bool, typer.Option("--two-hands", help="Take a second palm in a folder for the other hand.")
    ] = False,
    kind: Kind = "auto",
    as_json: AsJson = False,
) -> None:
    """Enrol many subjects. Safe to run again. Exits with 4 if any capture was refused."""
    with connect(as_json) as client:
        if path.is_dir():
            report = _import_folder(client, path, kind, two_hands)
        else:
            report = _import_archive(client, path)
        if as_json:
            show_json(asdict(report))
        else:
            _show(report)
    if report.refused:
        raise typer.Exit(Exit.REFUSED)


def _import_folder(client: Client, root: Path, kind: str, two_hands: bool) -> Report:
    from palmid.cli.folders import read_tree

    tree = read_tree(root)
    if not tree.captures:
        detail = f"Found no images in folders under {root}. Give each subject a folder, named by their id."
        raise Failure.of(Exit.USAGE, "nothing_to_import", detail)

    def intake(subject_id: str) -> Intake:
        piles = [
            Pile([Image(str(file), file.read_bytes) for file in files], hand, own_palm=hand is not None)
            for hand, files in tree.captures[subject_id].items()
        ]
        return Intake(client, subject_id, piles, {"kind": kind}, two_hands)

    report = _enrol_all(map(intake, tree.captures), len(tree.captures))
    why = {"code": "not_a_capture", "detail": "It is not an image in a subject's folder."}
    report.skipped += [{"file": str(file), **why} for file in tree.skipped]
    return report


def _import_archive(client: Client, path: Path) -> Report:
    from palmid.archive import Archive, ArchiveError

    try:
        with Archive(path) as archive:
            archived = {subject.subject_id for subject in archive}  # Finds any damage before the first write.
            present = {subject["subject_id"] for subject in client.items("/subjects")}
            # A restore takes the archive's word that its palms are distinct. A merge with others cannot.
            restore = present <= archived and "admin" in client.call("GET", "/whoami")["scopes"]
            intakes = (_archived(client, one, restore) for one in archive)
            report = _enrol_all(intakes, len(archived))
    except ArchiveError as error:
        raise Failure.of(Exit.FAILED, "bad_archive", str(error)) from error
    if restore and report.subjects:
        report.training_job = client.call("POST", "/train", json=archive.manifest.recipe)["id"]
    return report


def _archived(client: Client, subject: "Subject", restore: bool) -> Intake:
    """An id that is present keeps its metadata, and is never forced: it may be a namesake's."""
    piles = []
    for number, palm in enumerate(subject.palms, 1):
        name = f"{subject.subject_id}, palm {number}, image"
        images = [Image(f"{name} {shot}", partial(bytes, roi)) for shot, roi in enumerate(palm.rois, 1)]
        piles.append(Pile(images, palm.hand, own_palm=True))
    present = _is_enrolled(client, subject.subject_id)  # Asked now: others may enrol during an import.
    fields = {} if present else {"metadata": json.dumps(subject.metadata), "force": restore}
    return Intake(client, subject.subject_id, piles, {"kind": "roi", **fields})


def _is_enrolled(client: Client, subject_id: str) -> bool:
    try:
        client.call("GET", subject_path(subject_id))
    except Failure as failure:
        # An id that is not valid is refused, and listed, when it is enrolled.
        if failure.problem["code"] not in ("unknown_subject", "invalid_request", "invalid_subject_id"):
            raise
        return False
    return True


def _enrol_all(intakes: Iterable[Intake], total: int) -> Report:
    report = Report()
    running: deque[tuple[Intake, Future[None]]] = deque()  # Short, so that an archive is never all in memory.
    with ThreadPoolExecutor(WORKERS) as pool, progress_bar() as bar:
        task = bar.add_task("Importing", total=total)

        def collect(keep: int) -> None:
            while len(running) > keep:
                intake, future = running.popleft()
                future.result()
                report.include(intake)
                bar.advance(task)

        for intake in intakes:
            running.append((intake, pool.submit(intake.run)))
            collect(keep=WORKERS)
        collect(keep=0)
    return report


def _show(report: Report) -> None:
    for verb, entries in (("Skipped", report.skipped), ("Refused", report.refused)):
        for entry in entries:
            say(f"{verb} {entry['file']}: {entry['detail']} ({entry['code']})")
    say(
        f"{count(report.subjects, 'subject')}: {count(report.added, 'image')} added, "
        f"{report.already_enrolled:,} already enrolled, {len(report.refused):,} refused, "
        f"{len(report.skipped):,} skipped."
    )
    if report.training_job is not None:
        say(f"Job {report.training_job} is training a model as the exported gallery's was.")
