"""The JSON that goes in and out. OpenAPI is generated from these."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

MAX_LIST_ITEMS = 10_000
MAX_RETURNED_TOOLS = 1_000

Texts = Annotated[list[str], Field(fail_fast=True, max_length=MAX_LIST_ITEMS)]
Count = Annotated[int, Field(le=MAX_RETURNED_TOOLS)]


class _Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", use_attribute_docstrings=True)


class State(_Body):
    assistant: str | None = None
    """The latest text that the agent wrote."""
    results: Texts | None = None
    """The results of the latest calls, if the user has not spoken since."""
    system: str | None = None
    """The system prompt."""


class RouteRequest(_Body):
    query: str = Field(examples=["where is my parcel?"])
    """The user's request."""
    k: Count = Field(3, ge=0)
    """How many tools to return."""
    history: Texts | None = None
    """The names of the tools called so far, oldest first."""
    context: Texts | None = None
    """The user's earlier messages, oldest first."""
    state: State | None = None
    """What else the agent has before it."""
    tools: Any = None
    """Tools to rank in place of the catalog: a list, or an object of server name to list."""
    markov_alpha: float | None = Field(None, ge=0, le=1)
    """Use the classic rerank, with this weight on the text."""
    markov_rerank_n: int | None = Field(None, ge=1)
    """Use the classic rerank, on this many tools."""


class SelectRequest(_Body):
    messages: Any = Field(examples=[[{"role": "user", "content": "where is my parcel?"}]])
    """The conversation, as OpenAI Chat, OpenAI Responses or Anthropic takes it."""
    tools: Annotated[list[dict[str, Any]], Field(fail_fast=True)]
    """All of the agent's tools."""
    tool_choice: Any = None
    """The provider's `tool_choice`. A tool that it names is kept."""
    model: str | None = Field(None, max_length=256)
    """The model's name, which tells whether it accepts a tool list that changes."""
    max_tools: Count | None = Field(None, ge=1)
    """The most tools to pick. Without it, the number follows the task. Kept tools come on top."""
    token_budget: int | None = Field(None, ge=1)
    """The most tokens to spend on the picks."""
    always: Texts | None = None
    """The names of tools to keep at every step."""


class Savings(_Body):
    """Estimated from each tool's name, description and schema, against sending every tool."""

    tools: int
    """How many tools were counted."""
    names_only: int
    """How many of them have neither a description nor a schema."""
    tokens_before: int
    tokens_after: int
    tokens_saved: int


class RankedTool(_Body):
    name: str
    score: float
    """The chance that the request needs this tool."""
    signals: dict[str, float]
    """Each signal's share of the score."""
    description: str
    parameters: dict[str, Any]
    tokens: int


class RouteResponse(_Body):
    tools: list[RankedTool]
    """Best first."""
    confidence: float
    """The chance that some tool fits."""
    no_tool_fits: bool
    unknown_history: list[str]
    """The names in `history` that are not one tool's, and were ignored."""
    savings: Savings


class SelectResponse(_Body):
    tools: list[dict[str, Any]]
    """The request's own tools to send to the model, in this order."""
    savings: Savings


class ToolsResponse(_Body):
    count: int
    """The size of the catalog."""
    names: list[str]


class Health(_Body):
    status: str


class Refusal(_Body):
    detail: str
    """What is wrong, in one line."""
