"""The palms that are measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.filler import SHOTS, prepare
from palmid.capture import accept, encode_roi
from palmid.matching.probe import Probe
from palmid.recognition.gallery import Sample
from palmid.recognition.recognizer import Recognizer
from palmid.storage.records import NewSample
from palmid.synthetic.palm import generate_palm

UNFILLED = 10**9  # Identities from here on are in no filler.
RIVALS = 25  # Other palms that each probe meets, for the impostor scores.


@dataclass(frozen=True)
class Panel:
    """Palms with known answers. Those that are enrolled come back with their later shots."""

    enrolled: dict[str, list[NewSample]]
    returning: list[tuple[str, bytes]]
    strangers: list[bytes]

    @classmethod
    def read(cls, folder: Path, *, strangers: bool = True) -> "Panel":
        palms = sorted(path for path in folder.iterdir() if path.is_dir())
        shots = [[file.read_bytes() for file in sorted(palm.iterdir())] for palm in palms]
        return cls._split(folder.name, shots, strangers=strangers)

    @classmethod
    def generate(cls) -> "Panel":
        return cls._split("panel", [generated_shots(UNFILLED + palm, 6) for palm in range(300)])

    @classmethod
    def _split(cls, name: str, palms: Sequence[Sequence[bytes]], *, strangers: bool = True) -> "Panel":
        """With `strangers`, every third palm is one."""
        panel = cls({}, [], [])
        for index, shots in enumerate(palms):
            if strangers and index % 3 == 2:
                panel.strangers.extend(shots)
            else:
                panel.enrolled[f"{name}-{index}"] = [prepare(accept(shot).roi) for shot in shots[:SHOTS]]
                panel.returning.extend(
                    (f"{name}-{index}", shot) for shot in shots[max(SHOTS, len(shots) // 2) :]
                )
        return panel

    def within(self, palms: int, probes: int) -> "Panel":
        """The part that fits a gallery of `palms`, with at most `probes` of each kind, evenly chosen."""
        enrolled = dict(islice(self.enrolled.items(), palms))
        returning = [probe for probe in self.returning if probe[0] in enrolled]
        return Panel(enrolled, some(returning, probes), some(self.strangers, probes))

    def scores(self) -> tuple[list[float], list[float]]:
        """Genuine and impostor scores, as /verify computes them."""
        palms = {
            name: [Sample(0, 0, name, None, sample.template) for sample in samples]
            for name, samples in self.enrolled.items()
        }
        recognizer, genuine, impostor = Recognizer(), [], []
        for turn, (name, image) in enumerate(some(self.returning, 400)):
            probe, others = Probe(accept(image).roi), [other for other in palms if other != name]
            genuine.append(recognizer.verify_against(palms[name], probe).score)
            rivals = np.roll(others, turn * RIVALS)[:RIVALS]
            impostor += [recognizer.verify_against(palms[rival], probe).score for rival in rivals]
        return genuine, impostor


def generated_shots(identity: int, count: int) -> list[bytes]:
    return [encode_roi(generate_palm(identity, shot)) for shot in range(count)]


def some(items: list, count: int) -> list:
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]
