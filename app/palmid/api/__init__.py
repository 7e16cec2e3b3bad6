"""Routes, schemas, uploads, keys and errors. The only package that uses FastAPI."""
