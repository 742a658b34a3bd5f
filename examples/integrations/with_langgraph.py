"""Needs `pip install ".[langgraph]" langchain-openai` and OPENAI_API_KEY."""

from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from office_tools import QUESTION, TOOLS

from agent_tool_router import Selector
from agent_tool_router.integrations.langgraph import RoutedTools

selector = Selector(max_tools=5)  # With no limit, a catalog as small as this one is sent whole.
routed = RoutedTools(TOOLS, selector)

builder = StateGraph(MessagesState)
builder.add_node("model", routed.model_node(ChatOpenAI(model="gpt-5-mini")))
builder.add_node("tools", routed.tool_node())
builder.add_edge(START, "model")
builder.add_conditional_edges("model", tools_condition)
builder.add_edge("tools", "model")
graph = builder.compile(checkpointer=InMemorySaver())

state = graph.invoke({"messages": [QUESTION]}, {"configurable": {"thread_id": "1"}})
print(state["messages"][-1].text)
