"""Choose among providers of a tool, fail over safely, and learn from outcomes."""

from agent_tool_router.providers.failures import Failure, classify
from agent_tool_router.providers.outcomes import OutcomeRecord, Standing

__all__ = ["Failure", "OutcomeRecord", "Standing", "classify"]
