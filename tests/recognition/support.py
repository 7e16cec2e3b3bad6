"""Galleries of generated palms."""

from functools import cache

from palmid.matching.probe import Probe
from palmid.recognition.gallery import Sample
from palmid.recognition.model import train
from palmid.recognition.recognizer import Recognizer
from palmid.subspace.recipe import Recipe
from palmid.synthetic.palm import generate_palm

SHOTS = 100  # A sample's id is its palm's times this, plus its shot.


def as_is(roi):
    return roi


@cache
def sample(palm, shot=0, subject=None, device=as_is):
    template = Probe(device(generate_palm(palm, shot))).template
    return Sample(palm * SHOTS + shot, palm, subject or f"subject-{palm}", None, template)


def probe(palm, shot=9, device=as_is):
    return Probe(device(generate_palm(palm, shot)))


def enrolled(palms, shots=2, device=as_is):
    return Recognizer().changed([sample(p, s, device=device) for p in range(palms) for s in range(shots)])


def trained(recognizer, **recipe):
    return recognizer.with_model(train(list(recognizer.gallery), Recipe(**recipe)))
