"""What every step of work on a repository uses."""
