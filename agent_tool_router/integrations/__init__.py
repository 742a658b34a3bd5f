"""One module for each agent framework. Each needs its own extra, so none is imported here."""
