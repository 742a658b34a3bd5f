import os

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither read nor fill the embedding cache of whoever runs them."""
    os.environ["AGENT_TOOL_ROUTER_CACHE"] = str(tmp_path_factory.mktemp("cache"))
