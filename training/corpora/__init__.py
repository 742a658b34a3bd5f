"""Loaders for the public corpora and for our own requests."""
