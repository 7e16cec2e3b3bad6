"""A capture, prepared once for any number of comparisons."""

from functools import cached_property

from palmid.arrays import Grey
from palmid.matching.codes import code_table
from palmid.matching.lines import find_lines
from palmid.matching.search_keys import KeyPlanes, Queries
from palmid.matching.template import pack


class Probe:
    def __init__(self, roi: Grey) -> None:
        self.roi = roi
        self.lines = find_lines(roi)
        self.planes = KeyPlanes(self.lines)
        self.table = code_table(self.lines.fine, self.lines.skin)
        self._queries: dict[int, Queries] = {}

    def queries(self, poses: int) -> Queries:
        if poses not in self._queries:
            self._queries[poses] = self.planes.queries(poses)
        return self._queries[poses]

    @cached_property
    def template(self) -> bytes:
        return pack(self.roi, self.lines, self.planes, self.table)
