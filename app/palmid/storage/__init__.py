"""Tables and queries, on SQLite and PostgreSQL alike. The only package that uses SQLAlchemy."""
