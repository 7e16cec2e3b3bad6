"""The files that examples name. All are generated palms, even where they stand in for a database."""

from pathlib import Path

from PIL import Image

from palmid.synthetic.palm import generate_palm

SESSIONS = [(session, shot) for session in (1, 2) for shot in (1, 2, 3, 4)]


def _set(pattern):
    return {
        pattern.format(palm=palm, session=session, shot=shot): (20 + palm, 4 * session + shot)
        for palm in range(4)
        for session, shot in SESSIONS
    }


# What a page must mention to get them, then each file's palm and shot.
SAMPLES = {
    "palm-": {f"palm-{shot}.png": (1, shot) for shot in range(1, 6)},
    "stranger.png": {"stranger.png": (2, 0)},
    "staff/": {
        f"staff/{name}/{shot}.png": (palm, shot) for name, palm in (("bob", 3), ("eve", 4)) for shot in (1, 2)
    },
    "someone.jpg": {"someone.jpg": (3, 9)},
    "polyu-nir": _set("polyu-nir/{palm}/{session}_0{shot}.png"),
    "polyu-red": _set("polyu-red/{palm}/{session}_0{shot}.png"),
    "hands-polyu": _set("hands-polyu/{palm}/{session}_0{shot}.png"),
    "my-palms": _set("my-palms/{palm}/{session}_0{shot}.png"),
    "{palm}_{hand}_{session}_{shot}.png": _set("captures/{palm}_left_{session}_{shot}.png"),
}


def write_samples(code):
    """Into the working folder, those that `code` mentions."""
    for mention, files in SAMPLES.items():
        for name, (palm, shot) in files.items() if mention in code else ():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(generate_palm(palm, shot)).save(name, quality=95)
