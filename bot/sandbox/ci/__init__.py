"""A sample CI that follows a repository's workflow files."""
