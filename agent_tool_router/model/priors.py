"""What agents tend to do, learned from runs and read from embeddings, so it carries to any tool."""

from dataclasses import dataclass

from agent_tool_router.encoding.vectors import Vectors

TOOL_PRIORS = ("general", "with_server", "opens", "implied")
"""How often a tool is used: in any run, in a run that uses its server, as the first call on that
server, and without being asked for."""
GENERAL, WITH_SERVER = range(2)

QUERY_PRIORS = ("search", "vague", "several", "looks_up")
"""Whether a query is an agent's search, states only a goal, needs several tools, or needs a call
that it does not ask for."""


@dataclass(frozen=True, eq=False)
class Priors:
    """Linear maps from one encoder's embeddings. Each prior is 0 for an average tool or query."""

    tool_weights: Vectors
    tool_bias: Vectors
    query_weights: Vectors
    query_bias: Vectors
    earlier: Vectors
    later: Vectors
    """`(a @ earlier) @ (b @ later)` is high if tool `b` tends to be called after tool `a`."""

    def of_tools(self, vectors: Vectors) -> Vectors:
        return vectors @ self.tool_weights + self.tool_bias

    def of_query(self, vector: Vectors) -> Vectors:
        return vector @ self.query_weights + self.query_bias

    def before(self, vector: Vectors) -> Vectors:
        """The direction of the tools that tend to be called before this one."""
        return self.earlier @ (vector @ self.later)

    def after(self, vector: Vectors) -> Vectors:
        return self.later @ (vector @ self.earlier)
