"""A capture, prepared once for any number of comparisons."""

from functools import cached_property

from palmid.arrays import Floats, Grey, Words
from palmid.matching.codes import code_table
from palmid.matching.flow import WITHOUT_SCRATCHES
from palmid.matching.lines import Lines, find_lines
from palmid.matching.maps import find_fields, mirrored_fields
from palmid.matching.queries import Queries, key_pixels
from palmid.matching.template import pack


class Probe:
    def __init__(self, roi: Grey, lines: Lines | None = None, fields: Floats | None = None) -> None:
        self.roi = roi
        self.lines = find_lines(roi) if lines is None else lines
        self.fields = find_fields(roi, self.lines) if fields is None else fields
        self.key_pixels = key_pixels(self.fields)
        self.table = code_table(self.lines.fine, self.lines.skin)
        self._queries: dict[tuple[int, int], Queries] = {}

    @cached_property
    def mirrored(self) -> "Probe":
        """The same capture as a front camera would give it."""
        return Probe(self.roi[:, ::-1].copy(), self.lines.mirrored(), mirrored_fields(self.fields))

    @cached_property
    def faint_table(self) -> Words:
        """The table of the skin that no bold mark covers."""
        return code_table(self.lines.fine, self.lines.skin * self.lines.faint)

    @cached_property
    def unmarked(self) -> "Probe":
        """The same with no flow where a mark may be, at the price of the deepest creases."""
        return Probe(self.roi, self.lines, find_fields(self.roi, self.lines, WITHOUT_SCRATCHES))

    def sides(self, count: int) -> list["Probe"]:
        return [self, self.mirrored] if count == 2 else [self]

    def queries(self, poses: int, sides: int = 1) -> Queries:
        if (poses, sides) not in self._queries:
            self._queries[poses, sides] = Queries.read([side.key_pixels for side in self.sides(sides)], poses)
        return self._queries[poses, sides]

    @cached_property
    def template(self) -> bytes:
        return pack(self.roi, self.fields, self.queries(1).keys[0], self.table)
