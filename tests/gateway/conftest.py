import gc

import pytest

from agent_tool_router.gateway import gateway
from tests.support.mcp_gateway import PATIENCE, Shop, hosted


@pytest.fixture(scope="module")
def anyio_backend():
    # An LLM SDK's client left by another test closes itself on whichever loop is running when it
    # is collected. That fails, and anyio would blame the test at hand.
    gc.collect()
    return "asyncio"


@pytest.fixture(scope="module", autouse=True)
def patient_start_up():
    """On a busy machine too, the first search sees every server that starts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gateway, "START_UP_SECONDS", PATIENCE)
        yield


@pytest.fixture(scope="module")
def shop():
    shop = Shop()
    with hosted(shop) as shop.url:
        yield shop
