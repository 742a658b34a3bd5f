"""Small helpers that know nothing of routing."""
