"""Needs `pip install ".[openai-agents]"` and OPENAI_API_KEY."""

from agents import Agent, Runner, function_tool
from office_tools import QUESTION, TOOLS

from agent_tool_router import Selector
from agent_tool_router.integrations.openai_agents import route_tools

selector = Selector(max_tools=5)  # With no limit, a catalog as small as this one is sent whole.
agent = Agent(name="Assistant", model="gpt-5-mini", tools=[function_tool(tool) for tool in TOOLS])
print(Runner.run_sync(agent, QUESTION, run_config=route_tools(agent, selector)).final_output)
