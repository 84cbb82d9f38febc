"""Wires the parts together, and decides when each repository is visited."""
