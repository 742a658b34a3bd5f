"""Turn text into embeddings: the encoders, their runtime and their cache."""
