"""From an ROI to a template, and from a probe and a template to a score."""
