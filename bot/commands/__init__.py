"""Comment text in, a typed command out."""
