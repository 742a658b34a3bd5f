import pytest

from agent_tool_router import Match, Tool
from agent_tool_router.gateway.health import by_health
from agent_tool_router.mcp.config import StdioServer
from agent_tool_router.providers import OutcomeRecord
from tests.support.mcp_gateway import Shop, call, connect, error_of, found, hosted

READS = {"annotations": {"readOnlyHint": True}}


def order(scores, query="do it", hints=READS, mirrors=(), **health):
    tools = [Tool(name, name.partition("__")[2], metadata=hints) for name in scores]
    matches = [Match(tool, scores[tool.name], {}) for tool in tools]
    servers = {t.name: StdioServer(t.server, "x", interchangeable=set(mirrors)) for t in tools}
    healths = {tool.server: 1.0 for tool in tools} | health
    return [match.name for match in by_health(query, matches, servers, healths)]


def test_a_close_rival_passes_a_failing_tool():
    scores = {"east__web_search": 0.6, "west__search_web": 0.4}
    assert order(scores) == list(scores)
    assert order(scores, east=0.5) == ["west__search_web", "east__web_search"]


def test_a_copy_passes_it_from_any_distance_until_the_failure_fades():
    scores = {"a__search": 0.9, "c__other": 0.05, "b__search": 0.01}
    assert order(scores, a=0.5) == ["b__search", "a__search", "c__other"]
    assert order(scores, a=0.99) == list(scores)


def test_a_tool_without_a_twin_stays_first():
    assert order({"a__search": 0.9, "b__other": 0.1}, a=0.0) == ["a__search", "b__other"]


def test_a_write_moves_only_to_its_twin_on_an_interchangeable_server():
    scores = {"east__drop_table": 0.5, "west__drop_database": 0.45, "west__drop_table": 0.4}
    assert order(scores, hints={}, east=0.0) == list(scores)
    moved = order(scores, hints={}, mirrors=["east", "west"], east=0.0)
    assert moved == ["west__drop_table", "east__drop_table", "west__drop_database"]


@pytest.mark.parametrize(
    ("server", "rival", "query"),
    [
        ("staging", "prod", "list the tables on staging"),
        ("staging", "prod", "Staging's tables"),
        ("staging", "prod", "staging__list_tables"),
        ("staging", "prod", "list tables in staging, not in prod"),
        ("db-staging", "db", "list the staging db"),
        ("eu-west-1", "eu-west-2", "tables in eu-west-1"),
        ("tables", "other", "`tables__list_tables`"),
    ],
)
def test_health_never_outranks_a_name(server, rival, query):
    scores = {f"{server}__list_tables": 0.5, f"{rival}__list_tables": 0.49}
    assert order(scores, query, mirrors=[server, rival], **{server: 0.0}) == list(scores)


@pytest.mark.anyio
async def test_a_requests_own_error_and_an_outage_both_leave_a_write_where_it_is():
    staging, record = Shop(), OutcomeRecord()
    with hosted(staging) as first, hosted(Shop()) as second:
        servers = {"staging": {"url": first}, "prod": {"url": second}}
        async with connect(servers, outcomes=record) as client:
            queries = ["delete the customer on staging", "staging__delete_customer", "delete Ann"]
            before = [await found(client, query, limit=1) for query in queries]
            assert before[:2] == [["staging__delete_customer"]] * 2
            error_of(await call(client, "staging__fail"))
            with pytest.raises(Exception, match="the till is closed"):
                await call(client, "staging__reject")
            assert record.standings() == {}
            staging.status = 503
            error_of(await call(client, "staging__get_forecast"))
            assert record.health("staging") < 0.6
            assert [await found(client, query, limit=1) for query in queries] == before
