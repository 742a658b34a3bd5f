"""Needs `pip install ".[langchain]" langchain-openai` and OPENAI_API_KEY."""

from langchain.agents import create_agent
from office_tools import QUESTION, TOOLS

from agent_tool_router import Selector
from agent_tool_router.integrations.langchain import ToolRouterMiddleware

selector = Selector(max_tools=5)  # With no limit, a catalog as small as this one is sent whole.
agent = create_agent("openai:gpt-5-mini", TOOLS, middleware=[ToolRouterMiddleware(selector)])
print(agent.invoke({"messages": [QUESTION]})["messages"][-1].text)
