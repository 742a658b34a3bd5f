"""Needs `pip install ".[pydantic-ai,openai]"` and OPENAI_API_KEY."""

from office_tools import QUESTION, TOOLS
from pydantic_ai import Agent

from agent_tool_router import Selector
from agent_tool_router.integrations.pydantic_ai import ToolRouterCapability

selector = Selector(max_tools=5)  # With no limit, a catalog as small as this one is sent whole.
agent = Agent("openai:gpt-5-mini", tools=TOOLS, capabilities=[ToolRouterCapability(selector)])
print(agent.run_sync(QUESTION).output)
