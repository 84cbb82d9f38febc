"""Pull request chores. Each is silent until its file or setting exists."""
