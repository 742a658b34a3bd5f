import importlib
import sys

import pytest

from agent_tool_router import MissingExtraError


@pytest.mark.parametrize(
    ("module", "needs", "extra"),
    [
        ("agno", "agno", "agno"),
        ("fastmcp", "fastmcp", "fastmcp"),
        ("langchain", "langchain.agents", "langchain"),
        ("langgraph", "langgraph.prebuilt", "langgraph"),
        ("litellm", "litellm", "litellm"),
        ("mcp", "mcp", "mcp"),
        ("openai_agents", "agents", "openai-agents"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai"),
    ],
)
def test_a_missing_framework_names_its_extra(monkeypatch, module, needs, extra):
    name = f"agent_tool_router.integrations.{module}"
    monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.setitem(sys.modules, needs, None)
    with pytest.raises(MissingExtraError, match=rf"\[{extra}\]"):
        importlib.import_module(name)
