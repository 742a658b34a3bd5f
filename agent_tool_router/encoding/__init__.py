"""Text into vectors: the encoders, their runtime and their cache."""
