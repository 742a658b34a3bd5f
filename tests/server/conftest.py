import importlib.util

import pytest

from agent_tool_router import Router
from tests.support.core_tools import TOOLS

if not all(map(importlib.util.find_spec, ("fastapi", "prometheus_client", "uvicorn"))):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session")
def served_router():
    return Router.from_tools(TOOLS)


@pytest.fixture(scope="module")
def client(served_router):
    from agent_tool_router.server import create_app
    from tests.support.serving import serving

    with serving(create_app(served_router)) as client:
        yield client
