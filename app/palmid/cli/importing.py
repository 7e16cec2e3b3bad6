"""`palmid import`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from palmid.cli.bulk_enrolment import Image, Pile, SubjectImport
from palmid.cli.exits import Exit, connect
from palmid.cli.palms import Kind
from palmid.cli.terminal import AsJson, count, progress_bar, say, show_json
from palmid.errors import RefusalError

if TYPE_CHECKING:
    from palmid import Gallery
    from palmid.schemas.transfer import ImportReport


def import_subjects(
    path: Annotated[Path, typer.Argument(exists=True, help="A folder of subjects' folders, or an export.")],
    two_hands: Annotated[
        bool, typer.Option("--two-hands", help="Take a second palm in a folder for the other hand.")
    ] = False,
    kind: Kind = "auto",
    undo_erasures: Annotated[
        bool, typer.Option("--undo-erasures", help="Also bring back what was erased here.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Enrol many subjects. Safe to run again. Exits with 4 if any capture was refused."""
    with connect(as_json) as gallery:
        if path.is_dir():
            report = _import_folder(
                gallery, path, {"kind": kind, "unless_erased": not undo_erasures}, two_hands
            )
        else:
            report = _import_archive(gallery, path, undo_erasures)
        if as_json:
            show_json(report.model_dump())
        else:
            _show(report)
    if report.refused:
        raise typer.Exit(Exit.REFUSED)


def _import_folder(
    gallery: "Gallery", root: Path, fields: dict[str, object], two_hands: bool
) -> "ImportReport":
    from palmid.files.folders import read_tree

    tree = read_tree(root)
    if not tree.captures:
        detail = f"Found no images in folders under {root}. Give each subject a folder, named by their id."
        raise RefusalError("nothing_to_import", detail)

    def of_subject(subject_id: str) -> SubjectImport:
        piles = [
            Pile([Image(str(file), file.read_bytes) for file in files], hand, own_palm=hand is not None)
            for hand, files in tree.captures[subject_id].items()
        ]
        return SubjectImport(gallery, subject_id, piles, fields, two_hands)

    report = _enrol_all(map(of_subject, tree.captures), len(tree.captures))
    for file in tree.skipped:
        report.leave_out(str(file), "not_a_capture", "It is not an image in a subject's folder.")
    return report


def _import_archive(gallery: "Gallery", path: Path, undo_erasures: bool) -> "ImportReport":
    with progress_bar() as bar:
        task = bar.add_task("Importing", total=1)
        return gallery.import_archive(
            path, lambda done: bar.update(task, completed=done), undo_erasures=undo_erasures
        )


def _enrol_all(imports: Iterable[SubjectImport], total: int) -> "ImportReport":
    from palmid.library.threads import side_by_side
    from palmid.schemas.transfer import ImportReport

    def run(one: SubjectImport) -> SubjectImport:
        one.run()
        return one

    report = ImportReport()
    with progress_bar() as bar:
        for one in bar.track(side_by_side(run, imports), total, description="Importing"):
            _include(report, one)
    return report


def _include(report: "ImportReport", one: SubjectImport) -> None:
    images = [image for pile in one.piles for image in pile.images]
    report.subjects += one.confirmed
    report.added += one.added
    report.already_enrolled += len(images) - len(one.problems) - one.added
    for image in images:
        if problem := one.problems.get(image):
            report.leave_out(image.name, problem.code, problem.detail)


def _show(report: "ImportReport") -> None:
    for verb, entries in (("Skipped", report.skipped), ("Refused", report.refused)):
        for entry in entries:
            say(f"{verb} {entry.file}: {entry.detail} ({entry.code})")
    say(
        f"{count(report.subjects, 'subject')}: {count(report.added, 'image')} added, "
        f"{report.already_enrolled:,} already enrolled, {len(report.refused):,} refused, "
        f"{len(report.skipped):,} skipped."
    )
    if report.training_job is not None:
        say(f"Job {report.training_job} is training a model as the exported gallery's was.")
