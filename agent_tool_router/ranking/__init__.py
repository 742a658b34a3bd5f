"""Score tools for a request: first-stage retrieval, the ranker's features, and score fusion."""
