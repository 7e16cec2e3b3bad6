from palmid.evaluation.plots import histogram
from palmid.evaluation.results import Attempt, Scored


def attempt(candidate, score, accepted=False):
    return Attempt("1.png", "ann", candidate, score, 0.3, accepted, None)


def test_the_histogram_shows_every_miss():
    own = [
        attempt("ann", 0.6, accepted=True),
        attempt("ann", 0.1),  # Under the threshold.
        attempt("ann", 0.5),  # Over it, and turned down for another reason.
        attempt("bo", 0.4, accepted=True),
        attempt(None, None),
    ]
    axes = histogram(Scored(own=own, others=[attempt("bo", 0.0), attempt("bo", 0.35, accepted=True)]))
    drawn = {bars.get_label(): bars.get_data().values for bars in axes.patches}
    assert {label: (counts.sum(), counts[0]) for label, counts in drawn.items()} == {
        "Own palm, accepted: 1": (1, 0),
        "Another palm, turned away: 1": (1, 0),
        "Own palm, missed: 4": (4, 2),
        "Another palm, accepted: 1": (1, 0),
    }
    assert axes.get_xticklabels()[0].get_text() == "none"
