"""From a probe and a gallery to a name or nobody. Knows nothing of HTTP or SQL."""
