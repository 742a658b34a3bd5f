"""When no tool fits: plan, retrieve or write the tools, and solve."""

from agent_tool_router.solver.errors import (
    CodeError,
    SandboxError,
    SearchError,
    SolverError,
    StoreError,
)
from agent_tool_router.solver.sandbox import Job, Sandbox
from agent_tool_router.solver.search import serpapi
from agent_tool_router.solver.solution import Solution, UnsolvedError, Usage
from agent_tool_router.solver.solver import Solver
from agent_tool_router.solver.store import ToolStore
from agent_tool_router.solver.terminal import ask_approval
from agent_tool_router.solver.written import WrittenTool

__all__ = [
    "CodeError",
    "Job",
    "Sandbox",
    "SandboxError",
    "SearchError",
    "Solution",
    "Solver",
    "SolverError",
    "StoreError",
    "ToolStore",
    "UnsolvedError",
    "Usage",
    "WrittenTool",
    "ask_approval",
    "serpapi",
]
