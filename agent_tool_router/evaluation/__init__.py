"""Measure a router on labelled requests."""
