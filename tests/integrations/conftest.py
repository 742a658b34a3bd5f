import os
import sys

import pytest

from tests.support.llm_server import LLMServer

# Set before any framework is imported: none may report on a run, or fetch a list of its own.
os.environ.update(
    AGNO_TELEMETRY="false",
    FASTMCP_CHECK_FOR_UPDATES="off",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_LOCAL_AUTOROUTER_PRESETS="True",
    LITELLM_LOCAL_BLOG_POSTS="True",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_POLICY_TEMPLATES="True",
    LITELLM_MODE="PRODUCTION",  # In any other mode it loads a .env file.
    OPENAI_AGENTS_DISABLE_TRACING="true",
)


@pytest.fixture(scope="session")
def shared_model():
    """One server for all, since frameworks keep their clients for as long as the process lives."""
    with LLMServer() as server:
        yield server


@pytest.fixture
def model(shared_model, monkeypatch):
    """The scripted model, at the address where each SDK looks for its provider."""
    shared_model.reset()
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.setenv(name, shared_model.openai_url)
    for name in ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"):
        monkeypatch.setenv(name, shared_model.anthropic_url)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "test")
    # The Agents SDK's shared connections belong to the event loop of the test that opened them.
    if provider := sys.modules.get("agents.models.openai_provider"):
        provider._http_client = None
    return shared_model


@pytest.fixture
def ran():
    """The names of the tools that have run."""
    return []
