"""What each operation takes and answers, with the limits of its fields.

The API, the services and the library share these. They need only pydantic, so a client starts quickly.
"""
