"""Real git repositories: objects, history, merges and smart HTTP."""
