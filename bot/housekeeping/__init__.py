"""Pull request housekeeping. Each chore is off until its file or setting exists."""
