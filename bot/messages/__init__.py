"""All that people read: comments, checks and commit messages."""
