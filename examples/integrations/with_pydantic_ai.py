"""Needs `pip install ".[pydantic-ai,openai]"` and OPENAI_API_KEY."""

from office_tools import QUESTION, TOOLS
from pydantic_ai import Agent

from agent_tool_router.integrations.pydantic_ai import ToolRouterCapability

agent = Agent("openai:gpt-5-mini", tools=TOOLS, capabilities=[ToolRouterCapability()])
print(agent.run_sync(QUESTION).output)
