"""Measure the service's own engine, and the papers' methods, on a folder of palms."""
