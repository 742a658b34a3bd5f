"""Needs `pip install ".[agno,openai]"` and OPENAI_API_KEY."""

from agno.agent import Agent
from agno.models.openai import OpenAIChat
from office_tools import QUESTION, TOOLS

from agent_tool_router import Selector
from agent_tool_router.integrations.agno import route_tools

selector = Selector(max_tools=5)  # With no limit, a catalog as small as this one is sent whole.
agent = Agent(
    model=route_tools(OpenAIChat(id="gpt-5-mini"), selector), tools=TOOLS, telemetry=False
)
print(agent.run(QUESTION).content)
