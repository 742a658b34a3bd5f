"""Choose among providers of a tool, fail over safely, and learn from outcomes."""

import importlib
from typing import TYPE_CHECKING, Any

from agent_tool_router.errors import import_extra
from agent_tool_router.mcp.failures import Failure, classify
from agent_tool_router.mcp.outcomes import OutcomeRecord, Standing
from agent_tool_router.providers.decisions import (
    AgentError,
    Attempt,
    Decider,
    DeciderUnreachableError,
    DecisionError,
    ExecutionError,
    FailoverError,
    Handoff,
    HandoffError,
    NoProviderError,
    ProviderError,
    UnsafeToRepeatError,
)

if TYPE_CHECKING:
    from agent_tool_router.providers.executor import Executor, Result
    from agent_tool_router.providers.loaded import ArgumentsError, LoadedTool
    from agent_tool_router.providers.local import LocalDecider
    from agent_tool_router.providers.traffic_lab import TrafficLabDecider

_NEEDS_SDK = {
    "ArgumentsError": "loaded",
    "Executor": "executor",
    "LoadedTool": "loaded",
    "LocalDecider": "local",
    "Result": "executor",
    "TrafficLabDecider": "traffic_lab",
}

__all__ = [
    "AgentError",
    "ArgumentsError",
    "Attempt",
    "Decider",
    "DeciderUnreachableError",
    "DecisionError",
    "ExecutionError",
    "Executor",
    "FailoverError",
    "Failure",
    "Handoff",
    "HandoffError",
    "LoadedTool",
    "LocalDecider",
    "NoProviderError",
    "OutcomeRecord",
    "ProviderError",
    "Result",
    "Standing",
    "TrafficLabDecider",
    "UnsafeToRepeatError",
    "classify",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _NEEDS_SDK:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import_extra("mcp", "mcp")
        return getattr(importlib.import_module(f"{__name__}.{_NEEDS_SDK[name]}"), name)
