import json

import anyio
import httpx2
import pytest
from mcp import Client

from agent_tool_router import Router
from agent_tool_router.gateway import Gateway, http_app
from tests.support.mcp_gateway import call, found, hosted, search, until

pytestmark = pytest.mark.anyio
ACCEPT = {"accept": "application/json, text/event-stream", "content-type": "application/json"}


@pytest.fixture(scope="module")
def served(shop, tmp_path_factory):
    log = tmp_path_factory.mktemp("http") / "log.jsonl"
    with hosted(http_app(Gateway({"servers": {"shop": {"url": shop.url}}}, log=log))) as url:
        yield url, log


@pytest.fixture
def histories(monkeypatch):
    """The history that the router was given with each query."""
    given, rank = {}, Router.rank

    def noting(self, query, k, history, **options):
        given[query] = history
        return rank(self, query, k, history, **options)

    monkeypatch.setattr(Router, "rank", noting)
    return given


async def test_each_client_has_its_own_history(served, histories):
    url, log = served
    tools = ["shop__get_forecast", "shop__send_invoice", "shop__delete_customer"]
    plans = {f"client {n}": [tools[n % 3]] * (1 + n // 3) for n in range(6)}

    async def work(query, mode):
        async with Client(url, mode=mode) as client:
            for name in plans[query]:
                assert (await call(client, name, text=query)).structured_content == {"text": query}
            await call(client, "shop__fail")
            await search(client, query, limit=25)
            await call(client, "shop__list_primes")

    async with anyio.create_task_group() as tasks:
        for number, query in enumerate(plans):
            tasks.start_soon(work, query, ("auto", "legacy")[number % 2])
    assert histories == plans
    rows = map(json.loads, log.read_text().splitlines())
    assert {row["query"]: row["history"] for row in rows} == plans


async def test_a_client_without_sessions_is_served_without_history(served, histories):
    async with Client(served[0], mode="2026-07-28") as client:
        assert not (await call(client, "shop__send_invoice")).is_error
        assert (await found(client, "the weather forecast"))[0] == "shop__get_forecast"
    assert histories == {"the weather forecast": []}


@pytest.mark.parametrize("mode", ["auto", "2026-07-28"])
async def test_cancellation(served, shop, mode):
    cancelled, calls = shop.cancelled, len(shop.calls)
    async with Client(served[0], mode=mode) as client:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(call, client, "shop__hold")
            await until(lambda: len(shop.calls) > calls)
            tasks.cancel_scope.cancel()
        await until(lambda: shop.cancelled > cancelled)
    assert shop.calls[calls:] == [("hold", {})]


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ({"host": "other.test"}, b"{}", 421),
        ({"origin": "https://other.test"}, b"{}", 403),
        ({}, b"{", 400),
        ({}, b"\xff\xfe", 400),
        ({}, b"[]", 400),
        ({}, b" " * (4 * 2**20 + 1), 413),
        ({"mcp-session-id": "unknown"}, b"{}", 404),
    ],
    ids=range(7),
)
def test_a_bad_request(served, headers, body, status):
    response = httpx2.post(served[0], headers=ACCEPT | headers, content=body, timeout=60)
    assert response.status_code == status
