"""The only code that talks to GitHub's APIs. Plain values come out."""
