"""Every reason to refuse a picture that could be read, with advice that a device can show."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reason:
    code: str
    advice: str


SEVERAL_HANDS = Reason("several_hands", "Two hands are in view: show only one.")
BACK_OF_HAND = Reason("back_of_hand", "This is the back of a hand: turn the palm to the camera.")
CLOSED_HAND = Reason("closed_hand", "The fingers cover the palm: open the hand.")
TILTED = Reason("tilted", "The palm is turned away: hold it flat towards the camera.")
OUT_OF_FRAME = Reason("out_of_frame", "The palm is out of the frame: move it to the middle.")
TOO_DARK = Reason("too_dark", "The palm is too dark: add light or lengthen the exposure.")
BURNT_OUT = Reason("burnt_out", "The palm is burnt out: dim the light or shorten the exposure.")
TOO_SMALL = Reason("too_small", "The palm is too small: bring it closer or send a larger image.")
BLURRED = Reason("blurred", "The palm is blurred: hold it still, at the distance where the camera focuses.")
NO_PALM_LINES = Reason("no_palm_lines", "No palm lines can be seen: show the inside of an open hand.")
NOT_A_PALM = Reason(
    "not_a_palm",
    "This is not a palm from edge to edge: show an open hand, and send a whole one as kind=hand.",
)
READER_PATTERN = Reason(
    "reader_pattern", "The reader's own marks or stripes hide the palm: clean the glass or change the lamp."
)
