"""Trunkline: a self-hosted merge queue for GitHub."""
