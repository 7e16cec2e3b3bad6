"""Enrol one subject's pile of captures: keep the good ones, and never put two people under one id.

The server takes a request whole or not at all, and names the image at fault. So each palm starts from
a batch, which is sent again without that image until the rest agree. Further images follow one by one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from palmid.cli.exits import Exit, exit_code
from palmid.errors import RefusalError

if TYPE_CHECKING:
    from palmid import Gallery

MISMATCH, DUPLICATE, FULL, ERASED = "palm_mismatch", "duplicate_palm", "palm_full", "erased"

ANOTHER_PALM = "It does not match the subject's palm. If it is their other hand, move it to left/ or right/."
NO_MAIN_PALM = "No palm stands out. Give each person a folder, and use left/ and right/ or --two-hands."


class Image(NamedTuple):
    name: str
    read: Callable[[], bytes]


@dataclass(frozen=True)
class Pile:
    images: Sequence[Image]
    hand: str | None
    own_palm: bool  # Whether the source says that these show a palm of their own, apart from other piles.


@dataclass
class SubjectImport:
    gallery: "Gallery"
    subject_id: str
    piles: Sequence[Pile]
    fields: dict[str, Any]  # Sent with every request.
    two_hands: bool = False

    added: int = 0
    problems: dict[Image, RefusalError] = field(default_factory=dict)
    confirmed: bool = False  # Some image was accepted, so this id does belong to this person.
    erasure: RefusalError | None = None  # The subject was erased, so no other pile may enrol them either.

    def run(self) -> None:
        unconfirmed = []
        for pile in sorted(self.piles, key=lambda pile: not pile.own_palm):
            self._enrol(pile.images, pile.hand, new_palm=pile.own_palm and self.confirmed)
            if pile.own_palm and not self.confirmed:
                unconfirmed.append(pile)
        if not self.confirmed:
            return
        for pile in unconfirmed:
            self._enrol(pile.images, pile.hand, new_palm=True)
        others = [image for image, problem in self.problems.items() if problem.code == MISMATCH]
        if self.two_hands and len(others) > 1:  # One image alone is more likely misfiled than a hand.
            self._enrol(others, None, new_palm=True)

    def _enrol(self, images: Sequence[Image], hand: str | None, *, new_palm: bool) -> None:
        from palmid.schemas.fields import MAX_SAMPLES

        size = min(len(images), MAX_SAMPLES)
        batch = [images[step * len(images) // size] for step in range(size)]  # From all through the pile.
        later = [image for image in images if image not in batch]
        if problem := self.erasure or self._start_palm(batch, later, hand, new_palm):
            if problem.code == ERASED and problem.image is None:
                self.erasure = problem
            self.problems |= dict.fromkeys([*batch, *later], problem)
            return
        for image in later:
            if problem := self._send([image], hand, new_palm=False):
                self.problems[image] = problem

    def _start_palm(
        self, batch: list[Image], later: list[Image], hand: str | None, new_palm: bool
    ) -> RefusalError | None:
        """Whittle `batch` down until it is accepted. Return the problem if the whole pile is refused."""
        strays = 0
        while problem := self._send(batch, hand, new_palm=new_palm):
            index = problem.image
            if problem.code == FULL:  # It is an enrolled palm, which may have room for some of them.
                self.confirmed = True
                later[:0] = batch
                break
            if index is None and problem.code == "body_too_large" and len(batch) > 1:
                later[:0] = batch[1::2]
                del batch[1::2]
                continue
            # Someone else's palm is refused whole: its least typical image might slip through alone.
            if index is None or problem.code == DUPLICATE:
                return problem
            self.problems[batch.pop(index)] = problem
            if problem.code == MISMATCH:
                strays += 1
            elif later:
                batch.append(later.pop(0))
            if not batch:
                return problem
            # With no majority, the palm that is left could as well be someone else's.
            outnumbered = strays > 2 * len(batch) if self.two_hands else strays >= len(batch)
            if strays and (len(batch) < 2 or outnumbered):
                return RefusalError(MISMATCH, NO_MAIN_PALM)
        return None

    def _send(self, images: Sequence[Image], hand: str | None, *, new_palm: bool) -> RefusalError | None:
        """Return the problem if the images are refused. Any other failure ends the import."""
        contents = []
        for index, image in enumerate(images):
            try:
                contents.append(image.read())
            except OSError as error:
                return RefusalError("file_error", str(error.strerror), image=index)
        fields = {"hand": hand, "new_palm": new_palm, **self.fields}
        try:
            self.added += self.gallery.enroll(self.subject_id, contents, **fields).added
        except RefusalError as refusal:
            if exit_code(refusal) != Exit.REFUSED:
                raise
            # A copy, because the refusal's traceback holds the images.
            detail = ANOTHER_PALM if refusal.code == MISMATCH else refusal.detail
            return RefusalError(refusal.code, detail, image=refusal.image)
        self.confirmed = True
        for image in images:
            self.problems.pop(image, None)
        return None
