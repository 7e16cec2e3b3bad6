"""The palms that are measured, and how a gallery is filled with them in bulk."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import numpy as np
from sqlalchemy import Table, insert

from benchmarks.filler import CHUNK, SHOTS, prepare
from palmid.capture import accept, encode_roi
from palmid.matching.probe import Probe
from palmid.recognition.gallery import Sample
from palmid.recognition.recognizer import Recognizer
from palmid.storage import state, tables
from palmid.storage.database import Connection, Database
from palmid.storage.records import NewSample
from palmid.synthetic.palm import generate_palm

UNFILLED = 10**9  # Identities from here on are in no filler.
RIVALS = 25  # Other palms that each probe meets, for the impostor scores.


@dataclass(frozen=True)
class Panel:
    """Palms with known answers. Every third is a stranger; the others come back with their later shots."""

    enrolled: dict[str, list[NewSample]]
    returning: list[tuple[str, bytes]]
    strangers: list[bytes]

    @classmethod
    def read(cls, folder: Path) -> "Panel":
        palms = sorted(path for path in folder.iterdir() if path.is_dir())
        return cls._split([[file.read_bytes() for file in sorted(palm.iterdir())] for palm in palms])

    @classmethod
    def generate(cls) -> "Panel":
        return cls._split([generated_shots(UNFILLED + palm, 6) for palm in range(300)])

    @classmethod
    def _split(cls, palms: Sequence[Sequence[bytes]]) -> "Panel":
        panel = cls({}, [], [])
        for index, shots in enumerate(palms):
            if index % 3 == 2:
                panel.strangers.extend(shots)
            else:
                panel.enrolled[f"panel-{index}"] = [prepare(accept(shot).roi) for shot in shots[:SHOTS]]
                panel.returning.extend(
                    (f"panel-{index}", shot) for shot in shots[max(SHOTS, len(shots) // 2) :]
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


def store(database: Database, palms: Iterable[tuple[str, list[NewSample]]]) -> None:
    """Write the rows that enrolling each palm would, with no check for duplicates."""
    remaining = iter(palms)
    while batch := dict(islice(remaining, CHUNK)):
        with database.write() as connection:
            revision = state.gallery_changed(connection, subjects=len(batch))
            _insert(
                connection, tables.subjects, [{"id": id, "folded_id": id, "metadata": {}} for id in batch]
            )
            palm_ids = _insert(connection, tables.palms, [{"subject_id": id} for id in batch])
            now = datetime.now(UTC)
            rows = [
                sample._asdict()
                | {"palm_id": palm_id, "revision": revision, "created_at": now, "mark": sample.digest[:16]}
                for palm_id, samples in zip(palm_ids, batch.values(), strict=True)
                for sample in samples
            ]
            pngs = [row.pop("png") for row in rows]
            rois = zip(_insert(connection, tables.samples, rows), pngs, strict=True)
            connection.execute(insert(tables.rois), [{"sample_id": id, "png": png} for id, png in rois])


def _insert(connection: Connection, table: Table, rows: list[dict]) -> Sequence:
    return connection.scalars(insert(table).returning(table.c.id, sort_by_parameter_order=True), rows).all()
