"""The tool index: dense and lexical search over a catalog, and each tool's traits."""
