"""`palmid import`."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from palmid.cli.bulk_enrolment import FULL, Image, Pile, SubjectImport
from palmid.cli.exits import Exit, connect
from palmid.cli.palms import Kind
from palmid.cli.terminal import AsJson, count, progress_bar, say, show_json
from palmid.errors import RefusalError

if TYPE_CHECKING:
    from palmid import Gallery
    from palmid.archive import Subject

WORKERS = 4


@dataclass
class Report:
    subjects: int = 0
    added: int = 0
    already_enrolled: int = 0
    skipped: list[dict[str, str]] = field(default_factory=list)
    refused: list[dict[str, str]] = field(default_factory=list)
    training_job: int | None = None

    def include(self, one: SubjectImport) -> None:
        images = [image for pile in one.piles for image in pile.images]
        self.subjects += one.confirmed
        self.added += one.added
        self.already_enrolled += len(images) - len(one.problems) - one.added
        for image in images:
            if problem := one.problems.get(image):
                entry = {"file": image.name, "code": problem.code, "detail": problem.detail}
                (self.skipped if problem.code == FULL else self.refused).append(entry)


def import_subjects(
    path: Annotated[Path, typer.Argument(exists=True, help="A folder of subjects' folders, or an export.")],
    two_hands: Annotated[
        bool, typer.Option("--two-hands", help="Take a second palm in a folder for the other hand.")
    ] = False,
    kind: Kind = "auto",
    as_json: AsJson = False,
) -> None:
    """Enrol many subjects. Safe to run again. Exits with 4 if any capture was refused."""
    with connect(as_json) as gallery:
        if path.is_dir():
            report = _import_folder(gallery, path, kind, two_hands)
        else:
            report = _import_archive(gallery, path)
        if as_json:
            show_json(asdict(report))
        else:
            _show(report)
    if report.refused:
        raise typer.Exit(Exit.REFUSED)


def _import_folder(gallery: "Gallery", root: Path, kind: str, two_hands: bool) -> Report:
    from palmid.folders import read_tree

    tree = read_tree(root)
    if not tree.captures:
        detail = f"Found no images in folders under {root}. Give each subject a folder, named by their id."
        raise RefusalError("nothing_to_import", detail)

    def of_subject(subject_id: str) -> SubjectImport:
        piles = [
            Pile([Image(str(file), file.read_bytes) for file in files], hand, own_palm=hand is not None)
            for hand, files in tree.captures[subject_id].items()
        ]
        return SubjectImport(gallery, subject_id, piles, {"kind": kind}, two_hands)

    report = _enrol_all(map(of_subject, tree.captures), len(tree.captures))
    why = {"code": "not_a_capture", "detail": "It is not an image in a subject's folder."}
    report.skipped += [{"file": str(file), **why} for file in tree.skipped]
    return report


def _import_archive(gallery: "Gallery", path: Path) -> Report:
    from palmid.archive import Archive, ArchiveError

    try:
        with Archive(path) as archive:
            archived = {subject.subject_id for subject in archive}  # Finds any damage before the first write.
            present = {subject.subject_id for subject in gallery.subjects()}
            # A restore takes the archive's word that its palms are distinct. A merge with others cannot.
            restore = present <= archived and "admin" in gallery.whoami().scopes
            imports = (_archived(gallery, one, restore) for one in archive)
            report = _enrol_all(imports, len(archived))
    except ArchiveError as error:
        raise RefusalError("bad_archive", str(error)) from error
    if restore and report.subjects:
        report.training_job = gallery.start_training(**archive.manifest.recipe).id
    return report


def _archived(gallery: "Gallery", subject: "Subject", restore: bool) -> SubjectImport:
    """An id that is present keeps its metadata, and is never forced: it may be a namesake's."""
    piles = []
    for number, palm in enumerate(subject.palms, 1):
        name = f"{subject.subject_id}, palm {number}, image"
        images = [Image(f"{name} {shot}", partial(bytes, roi)) for shot, roi in enumerate(palm.rois, 1)]
        piles.append(Pile(images, palm.hand, own_palm=True))
    present = _is_enrolled(gallery, subject.subject_id)  # Asked now: others may enrol during an import.
    fields = {} if present else {"metadata": subject.metadata, "force": restore}
    return SubjectImport(gallery, subject.subject_id, piles, {"kind": "roi", **fields})


def _is_enrolled(gallery: "Gallery", subject_id: str) -> bool:
    try:
        gallery.subject(subject_id)
    except RefusalError as refusal:
        # An id that is not valid is refused, and listed, when it is enrolled.
        if refusal.code not in ("unknown_subject", "invalid_request"):
            raise
        return False
    return True


def _enrol_all(imports: Iterable[SubjectImport], total: int) -> Report:
    report = Report()
    running: deque[tuple[SubjectImport, Future[None]]] = (
        deque()
    )  # Short, so that an archive is never all in memory.
    with ThreadPoolExecutor(WORKERS) as pool, progress_bar() as bar:
        task = bar.add_task("Importing", total=total)

        def collect(keep: int) -> None:
            while len(running) > keep:
                one, future = running.popleft()
                future.result()
                report.include(one)
                bar.advance(task)

        for one in imports:
            running.append((one, pool.submit(one.run)))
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
