"""A repository's settings: their types, and how their files are read."""
