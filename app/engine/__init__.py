"""Recognition: arrays in, arrays out. Knows nothing of HTTP or SQL."""
