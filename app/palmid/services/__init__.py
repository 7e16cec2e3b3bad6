"""The use cases, a file each. The API and the library both call them."""
