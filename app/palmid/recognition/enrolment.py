"""What an enrolment adds to a gallery, be that the service's database or an evaluation's memory."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from palmid.arrays import Grey
from palmid.matching.probe import Probe
from palmid.recognition.admission import admit
from palmid.recognition.duplicates import Twin
from palmid.recognition.recognizer import Recognizer


@dataclass(frozen=True)
class Placement:
    palm_id: int | None  # None for a new palm.
    new: list[int]  # The indices of the images to keep.


def digest(roi: Grey) -> bytes:
    """Tell an image that was sent before, however its file was saved."""
    return hashlib.sha256(roi.tobytes()).digest()


def place(
    recognizer: Recognizer,
    subject_id: str,
    probes: Sequence[Probe],
    held: Mapping[bytes, int],
    twins: Iterable[Twin] | None = None,
    *,
    new_palm: bool = False,
    force: bool = False,
) -> Placement:
    """`held` is the palm of each image that the subject has, by digest. Raises what `admit` raises.

    An image is kept once. Sending only what is held changes nothing, so it needs no admission.
    """
    digests = [digest(probe.roi) for probe in probes]
    new = [digests.index(each) for each in dict.fromkeys(digests) if each not in held]
    if not new:
        return Placement(held[digests[0]], new)
    return Placement(admit(recognizer, subject_id, probes, twins, new_palm=new_palm, force=force), new)
