"""The solver's errors."""

from agent_tool_router.errors import RouterError


class SolverError(RouterError):
    """Base of the solver's errors."""


class SandboxError(SolverError):
    """There is no sandbox to run generated code in."""


class StoreError(SolverError):
    """The tool store cannot be read or written."""


class SearchError(SolverError):
    """The search for an API's documentation failed."""


class CodeError(SolverError):
    """Generated code is malformed, failed or exceeded a limit. The LLM reads the message."""


class NotAllowedError(SolverError):
    """The user withheld an approval or a key."""
