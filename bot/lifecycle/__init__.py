"""The phases of entries and runs, and the pure transitions between them."""
