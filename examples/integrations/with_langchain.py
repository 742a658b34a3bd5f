"""Needs `pip install ".[langchain]" langchain-openai` and OPENAI_API_KEY."""

from langchain.agents import create_agent
from office_tools import QUESTION, TOOLS

from agent_tool_router.integrations.langchain import ToolRouterMiddleware

agent = create_agent("openai:gpt-5-mini", TOOLS, middleware=[ToolRouterMiddleware()])
print(agent.invoke({"messages": [QUESTION]})["messages"][-1].text)
