"""The files that palmid reads and writes for its users: exports, folders of captures and CSV."""
