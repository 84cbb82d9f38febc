"""The HTTP server: it records what GitHub sends, and shows state."""
