"""Teach the router other languages: a second encoder, a detector and a second ranker."""
