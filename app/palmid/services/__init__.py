"""The use cases, a file each. The API and the library both call them.

Each takes a `Context`, then the ids in its route's path, then its request, and returns its reply.
"""
