"""Making the GitHub App, and finding what is wrong with a set-up."""
