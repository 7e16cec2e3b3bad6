from pathlib import Path

from tests.live import palm_png


def write(name, data):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def shots(prefix, identity, numbers):
    """Write shots of a generated palm as PREFIXnn.png."""
    return [write(f"{prefix}{shot:02}.png", palm_png(identity, shot)) for shot in numbers]
