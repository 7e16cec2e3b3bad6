"""A capture, prepared once for any number of comparisons."""

from functools import cached_property

import numpy as np

from palmid.arrays import Grey, Words
from palmid.matching.codes import code_table
from palmid.matching.lines import find_lines
from palmid.matching.maps import find_fields
from palmid.matching.queries import Queries, key_pixels
from palmid.matching.template import pack


class Probe:
    def __init__(self, roi: Grey) -> None:
        self.roi = roi
        self.lines = find_lines(roi)
        self.fields = find_fields(roi, self.lines)
        self.key_pixels = key_pixels(self.fields)
        self.table = code_table(self.lines.fine, self.lines.skin)
        self._queries: dict[tuple[int, int], Queries] = {}

    @cached_property
    def mirrored(self) -> "Probe":
        """The same capture as a front camera would give it."""
        return Probe(np.ascontiguousarray(self.roi[:, ::-1]))

    @cached_property
    def faint_table(self) -> Words:
        """The table of the skin that no bold mark covers."""
        return code_table(self.lines.fine, self.lines.skin * self.lines.faint)

    def sides(self, count: int) -> list["Probe"]:
        return [self, self.mirrored] if count == 2 else [self]

    def queries(self, poses: int, sides: int = 1) -> Queries:
        if (poses, sides) not in self._queries:
            self._queries[poses, sides] = Queries.read([side.key_pixels for side in self.sides(sides)], poses)
        return self._queries[poses, sides]

    @cached_property
    def template(self) -> bytes:
        return pack(self.roi, self.fields, self.queries(1).keys[0], self.table)
