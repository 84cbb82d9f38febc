"""Bare mirrors, candidate commits and guarded pushes."""
