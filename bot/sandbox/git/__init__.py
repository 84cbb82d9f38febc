"""Real git repositories: objects, history and merges."""
