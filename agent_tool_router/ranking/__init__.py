"""From a request to scored tools: the first stage, the features, and their fusion."""
