"""Have an LLM write hints for a catalog: the `teach` command's work."""
