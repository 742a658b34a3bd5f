"""The signals, one a file, and their fusion."""
