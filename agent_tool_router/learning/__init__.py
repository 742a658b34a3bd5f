"""Learn from logs: centroids, transitions and the next-tool model."""

from agent_tool_router.learning.fit import fit_model

__all__ = ["fit_model"]
