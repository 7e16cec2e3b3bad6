"""Locating a palm in a picture. A locator is a function from a picture to a sighting, or to None."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from palmid.capture.locating import cropped, landmarks, valleys
from palmid.capture.locating.sighting import Sighting
from palmid.capture.picture import Picture

Kind = Literal["roi", "hand", "auto"]
Locator = Callable[[Picture], Sighting | None]


def _in_grey(picture: Picture) -> Sighting | None:
    return landmarks.locate(replace(picture, pixels=picture.grey), width=1, gain=2)


# In the order in which they are asked.
OF_HANDS: tuple[Locator, ...] = (
    landmarks.locate,
    valleys.locate,  # The networks do not know what a contact scanner sees.
    partial(landmarks.locate, width=2),  # A close-up has to be seen from further off.
    _in_grey,  # Against the light, or under a coloured one, skin is dim and has no colour of its own.
)
LOCATORS: dict[Kind, tuple[Locator, ...]] = {
    "roi": (cropped.as_sent,),
    "hand": OF_HANDS,
    "auto": (cropped.locate, *OF_HANDS),
}
