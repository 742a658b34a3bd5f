"""Learn from logs: centroids, transitions and the next-tool model."""

from agent_tool_router.fitting.fit import fit_model

__all__ = ["fit_model"]
