"""The CI summary: one comment on each PR, kept current."""
