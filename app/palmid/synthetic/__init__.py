"""Generated palms and hands, for the demo, tests and benchmarks. None derives from a real person."""
