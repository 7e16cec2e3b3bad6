"""A site in miniature: enrol, train and search through the very engine that serves."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from palmid.arrays import Grey
from palmid.evaluation.protocol import Accepted, Reading, Refused, Split
from palmid.matching.probe import Probe
from palmid.recognition.admission import DuplicatePalmError, PalmMismatchError, ReaderPatternError
from palmid.recognition.answers import Candidate
from palmid.recognition.decision import Policy
from palmid.recognition.enrolment import digest, place
from palmid.recognition.gallery import Sample
from palmid.recognition.model import TRAINING_SAMPLES, train
from palmid.recognition.recognizer import Recognizer, warm_up
from palmid.subspace.recipe import Recipe

TOP_K = 5  # The candidates of an ordinary answer, which is the one that is timed.


@dataclass(frozen=True)
class Search:
    """What became of one probe. A refused capture has no candidates."""

    reading: Reading
    named: str | None = None
    candidates: Sequence[Candidate] = ()
    threshold: float = 0.0
    seconds: float | None = None  # Only some searches are timed.

    @property
    def palm(self) -> str:
        return self.reading.shot.palm

    @property
    def rank(self) -> int | None:
        listed = [candidate.subject_id for candidate in self.candidates]
        return listed.index(self.palm) + 1 if self.palm in listed else None

    @property
    def score(self) -> float:
        return self.candidates[0].score if self.candidates else float("-inf")

    @property
    def named_wrongly(self) -> bool:
        return self.named not in (None, self.palm)


class Site:
    """Each palm is its own subject, so that naming a person's other hand counts as an error."""

    def __init__(self, split: Split, recipe: Recipe, policy: Policy) -> None:
        warm_up()  # Compiling is no part of the times.
        self.recognizer = Recognizer(policy=policy)
        self.palms = list(split.gallery)
        self.refusals: dict[str, str] = {}  # By palm: why the request with all its images was turned down.
        self.enrolment_seconds: list[float] = []
        self._captures: list[Accepted] = []  # By sample id.
        for palm_id, captures in enumerate(split.gallery.values()):
            start = time.perf_counter()
            refusal = self._enrol(palm_id, captures) if captures else "every capture was refused"
            self.enrolment_seconds.append(time.perf_counter() - start)
            if refusal:
                self.refusals[self.palms[palm_id]] = refusal
                for capture in captures:  # An operator would try them one by one.
                    self._enrol(palm_id, [capture])
        start = time.perf_counter()
        if samples := list(self.recognizer.gallery)[:TRAINING_SAMPLES]:
            model = train(samples, recipe)
            self.recognizer = self.recognizer.with_model(model)
        self.training_seconds = time.perf_counter() - start

    def __getstate__(self) -> dict[str, Any]:
        """A gallery is laid out for the memory of its own process, so another gets the samples."""
        parts = list(self.recognizer.gallery), self.recognizer.model, self.recognizer.policy
        return vars(self) | {"recognizer": parts, "_captures": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        samples, model, policy = state["recognizer"]
        vars(self).update(state, recognizer=Recognizer(policy=policy).changed(samples).with_model(model))

    def expecting(self, rois: Sequence[Grey]) -> Self:
        site = object.__new__(type(self))
        vars(site).update(vars(self), recognizer=self.recognizer.expecting(rois))
        return site

    def enrolled(self) -> list[str]:
        return [palm for palm in self.palms if self.recognizer.gallery.of_subject(palm)]

    def search(self, reading: Reading, top_k: int, probe: Probe | None = None) -> Search:
        if isinstance(reading, Refused):
            return Search(reading)
        answer = self.recognizer.identify(probe or Probe(reading.roi), top_k=top_k)
        return Search(reading, answer.subject_id, answer.candidates, answer.threshold)

    def _enrol(self, palm_id: int, captures: Sequence[Accepted]) -> str | None:
        """Return the reason if the images are turned down."""
        palm, first = self.palms[palm_id], len(self._captures)
        held = {
            digest(self._captures[own.id].roi): palm_id for own in self.recognizer.gallery.of_subject(palm)
        }
        probes = [Probe(capture.roi) for capture in captures]
        try:
            placement = place(self.recognizer, palm, probes, held)
        except DuplicatePalmError as error:
            return f"{captures[error.image].shot.name} matches the palm {error.subject_id}"
        except ReaderPatternError:
            return "marks on the reader drown its images"
        except PalmMismatchError:
            return "its images do not all match each other"
        self._captures.extend(captures[index] for index in placement.new)
        templates = [probes[index].template for index in placement.new]
        samples = [Sample(first + n, palm_id, palm, None, template) for n, template in enumerate(templates)]
        self.recognizer = self.recognizer.changed(samples)
        return None
