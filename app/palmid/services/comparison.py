"""Whether two pictures show the same palm."""

from palmid.capture import accept
from palmid.matching.probe import Probe
from palmid.recognition.gallery import Sample
from palmid.recognition.recognizer import Recognizer
from palmid.schemas.comparison import CompareRequest, Comparison
from palmid.services.captures import reading_image
from palmid.services.context import Context


def compare(context: Context, request: CompareRequest) -> Comparison:
    context.caller.require("explain")
    return compare_with(context.snapshot.recognizer, request)


def compare_with(site: Recognizer, request: CompareRequest) -> Comparison:
    """Verify `image` as the site would, had it enrolled `other` and nothing else."""
    probes = []
    for index, image in enumerate((request.image, request.other)):
        with reading_image(index):
            probes.append(Probe(accept(image, request.kind).roi))
    probe, enrolled = probes
    result = Recognizer(policy=site.policy).verify_against([Sample(0, 0, "", None, enrolled.template)], probe)
    return Comparison(
        decision="match" if result.match else "no_match", score=result.score, threshold=result.threshold
    )
