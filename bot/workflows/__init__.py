"""Reads GitHub Actions workflows: what each job judges, and which events start it."""
