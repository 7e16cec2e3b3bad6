"""Locating a palm by the valleys between spread fingers, before an even background.

No single threshold parts hand from background on every device, so many hypotheses are scored: in each of
several views, round each likely palm centre, every three gaps, by how well they fit a hand's anatomy.
"""

from palmid.capture.locating.valleys.search import locate

__all__ = ["locate"]
