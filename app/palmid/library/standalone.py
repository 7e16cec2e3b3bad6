"""What needs no gallery."""

from palmid.library.images import Image, as_file
from palmid.library.transport import checked
from palmid.recognition.recognizer import Recognizer
from palmid.schemas.comparison import CompareRequest, Comparison
from palmid.schemas.fields import Kind
from palmid.schemas.recognition import Inspection, InspectRequest
from palmid.services.comparison import compare_with
from palmid.services.inspection import describe


def compare(image: Image, other: Image, *, kind: Kind = "auto") -> Comparison:
    """Say whether two pictures show the same palm."""
    request = checked(CompareRequest, image=as_file(image), other=as_file(other, 1), kind=kind)
    return compare_with(Recognizer(), request)


def inspect(image: Image, *, kind: Kind = "auto") -> Inspection:
    """Find the palm in a picture, and judge it as enrolment and search do."""
    return describe(checked(InspectRequest, image=as_file(image), kind=kind))
