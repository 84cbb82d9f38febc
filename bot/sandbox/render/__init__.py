"""The JSON of REST replies and webhooks. Throughout, `w` is the world."""
