import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from agent_tool_router import Router, Selector, Tool
from agent_tool_router.server import create_app
from agent_tool_router.tools import estimate_tokens
from tests.support.core_tools import REQUESTS, TOOLS
from tests.support.serving import serving

SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
CHAT_TOOLS = [
    {"type": "function", "function": {"name": n, "description": d, "parameters": SCHEMA}}
    for n, d in TOOLS
]
ANTHROPIC_TOOLS = [{"name": n, "description": d, "input_schema": SCHEMA} for n, d in TOOLS]
RESPONSES_TOOLS = [{"type": "function", **tool["function"]} for tool in CHAT_TOOLS]
WEATHER = [{"role": "user", "content": "what is the weather in Oslo?"}]
JSON = {"content-type": "application/json"}


def post(client, path, **body):
    """With `json.dumps`, which can write half a surrogate pair and NaN."""
    return client.post(path, content=json.dumps(body), headers=JSON)


def names(response):
    assert response.status_code == 200, response.text
    return [tool.get("function", tool).get("name") for tool in response.json()["tools"]]


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    wanted = (f"agent_tool_router_{name}", labels)
    return sum(sample.value for sample in samples if (sample.name, sample.labels) == wanted)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 0},
        {"k": 50},
        {"history": ["find_order"], "context": ["I bought a lamp"]},
        {"history": ["find_order"], "state": {"assistant": "Mail it?", "results": ["sent"]}},
        {"state": {"system": "Put all refunds in the calendar."}},
        {"history": ["find_order"], "markov_alpha": 1, "markov_rerank_n": 5},
    ],
)
def test_route_answers_as_the_library_does(client, served_router, options):
    ranking = served_router.rank("I want a refund", **options)
    answer = post(client, "/route", query="I want a refund", **options).json()
    assert [(t["name"], t["score"], t["signals"], t["description"]) for t in answer["tools"]] == [
        (m.name, m.score, m.signals, m.tool.description) for m in ranking
    ]
    assert answer["confidence"] == ranking.confidence
    assert answer["no_tool_fits"] == ranking.no_tool_fits


def test_savings_are_the_tokens_of_the_tools_left_out(client, served_router):
    answer = post(client, "/route", query="get_weather", k=1).json()
    costs = {tool.name: estimate_tokens(tool) for tool in served_router.tools}
    assert answer["savings"] == {
        "tools": len(TOOLS),
        "names_only": 0,
        "tokens_before": sum(costs.values()),
        "tokens_after": costs["get_weather"],
        "tokens_saved": sum(costs.values()) - costs["get_weather"],
    }


def test_history_that_was_ignored_is_named(client):
    answer = post(client, "/route", query="refund it", history=["find_order", "typo", "typo"])
    assert answer.json()["unknown_history"] == ["typo"]


def test_a_requests_own_tools_replace_the_catalog_for_it_alone(client):
    own = {"garden": [{"name": "water", "description": "Water the plants", "inputSchema": SCHEMA}]}
    own["home"] = [{"name": "lock_door"}]
    answer = post(client, "/route", query="water the roses", tools=own).json()
    expected = Router.from_tools(own).rank("water the roses")
    assert [(t["name"], t["score"]) for t in answer["tools"]] == [
        (match.name, match.score) for match in expected
    ]
    assert answer["tools"][0]["parameters"] == SCHEMA
    assert (answer["savings"]["tools"], answer["savings"]["names_only"]) == (2, 1)
    assert "garden__water" not in names(post(client, "/route", query="water the roses", k=50))
    assert names(post(client, "/route", query="water the roses", tools=[])) == []


@pytest.mark.parametrize("tools", [CHAT_TOOLS, ANTHROPIC_TOOLS, RESPONSES_TOOLS])
def test_select_returns_the_callers_tools_as_the_library_does(client, served_router, tools):
    response = post(client, "/select", messages=WEATHER, tools=tools, max_tools=4)
    answer = response.json()
    assert answer["tools"] == Selector(served_router, max_tools=4).select(WEATHER, tools)
    assert "get_weather" in names(response)
    assert len(answer["tools"]) <= 4
    kept = [Tool(name, dict(TOOLS)[name], SCHEMA) for name in names(response)]
    assert answer["savings"]["tokens_after"] == sum(map(estimate_tokens, kept))


def test_select_keeps_what_is_pinned_forced_called_or_built_in(client):
    call = {"type": "function_call", "call_id": "1", "name": "run_sql", "arguments": "{}"}
    response = post(
        client,
        "/select",
        messages=[*WEATHER, call],
        tools=[*RESPONSES_TOOLS, {"type": "web_search"}],
        tool_choice={"type": "function", "name": "play_song"},
        always=["git_commit"],
        max_tools=1,
    )
    assert set(names(response)) == {"get_weather", "run_sql", "play_song", "git_commit", None}
    assert response.json()["savings"]["tools"] == len(TOOLS)


def test_select_counts_the_tools_of_a_namespace_and_each_of_two_equal_ones(client):
    namespace = {"type": "namespace", "name": "home", "tools": RESPONSES_TOOLS}
    answer = post(client, "/select", messages=WEATHER, tools=[namespace], max_tools=1).json()
    assert answer["tools"] == [namespace | {"tools": RESPONSES_TOOLS[:1]}]
    assert answer["savings"]["tools"] == len(TOOLS)
    assert answer["savings"]["tokens_after"] == estimate_tokens(Tool(*TOOLS[0], SCHEMA))
    savings = post(client, "/select", messages=WEATHER, tools=CHAT_TOOLS[:1] * 2).json()["savings"]
    assert (savings["tools"], savings["tokens_saved"]) == (2, 0)


def test_a_namespace_does_not_get_around_the_limit_on_tools(served_router):
    namespace = {"type": "namespace", "name": "home", "tools": RESPONSES_TOOLS}
    with serving(create_app(served_router, max_request_tools=5)) as client:
        assert post(client, "/select", messages=WEATHER, tools=[namespace]).status_code == 422


def test_select_holds_a_token_budget(client):
    answer = post(client, "/select", messages=WEATHER, tools=CHAT_TOOLS, token_budget=70).json()
    assert 0 < answer["savings"]["tokens_after"] <= 70


def test_a_fitted_router_lends_what_it_learned_to_a_requests_tools(served_router):
    logs = [{"query": f"do the zorblax for {n}", "calls": ["take_screenshot"]} for n in range(30)]
    logs += [{"query": query, "calls": [name]} for query, name in REQUESTS.items()] * 3
    with serving(create_app(served_router.fit(logs))) as client:
        routed = post(client, "/route", query="do the zorblax", tools=CHAT_TOOLS, k=1)
        selected = post(client, "/select", messages="do the zorblax", tools=CHAT_TOOLS, max_tools=1)
    assert names(routed) == names(selected) == ["take_screenshot"]


def test_concurrent_clients_each_get_their_own_answer(client, served_router):
    queries = list(REQUESTS) * 5
    with ThreadPoolExecutor(25) as pool:
        answers = list(pool.map(lambda query: names(post(client, "/route", query=query)), queries))
    assert answers == served_router.route_batch(queries)


def test_odd_text_and_numbers_come_back_as_valid_json(client):
    half = "cut off \ud83d"
    tool = {"name": half, "description": half, "parameters": {half: 1, "maximum": float("inf")}}
    routed = post(client, "/route", query=half, history=[half, half * 2], tools=[tool]).json()
    assert routed["tools"][0]["parameters"] == {half: 1, "maximum": None}
    assert routed["unknown_history"] == [half * 2]
    assert names(post(client, "/select", messages=half, tools=[tool])) == [half]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/route", {}, "query: Field required"),
        ("/route", {"query": 5}, "query: "),
        ("/route", {"query": "x" * 100_001}, "the limit is 100,000"),
        ("/route", {"query": "a", "k": -1}, "k: "),
        ("/route", {"query": "a", "k": True}, "k: "),
        ("/route", {"query": "a", "k": 10**9}, "1000"),
        ("/route", {"query": "a", "top_k": 1}, "top_k: no such field"),
        ("/route", {"query": "a", "history": "find_order"}, "history: "),
        ("/route", {"query": "a", "context": ["a", 1]}, "context[1]: "),
        ("/route", {"query": "a", "history": ["a"] * 10_001}, "10000"),
        ("/route", {"query": "a", "markov_alpha": float("nan")}, "markov_alpha"),
        ("/route", {"query": "a", "tools": [{"description": "d"}]}, "tools[0]: "),
        ("/route", {"query": "a", "tools": [["a", ""], ["a", ""]]}, "duplicate tool name 'a'"),
        ("/route", {"query": "a", "tools": [[f"t{n}", ""] for n in range(1001)]}, "bring 1,000"),
        ("/route", {"query": "a", "tools": {"s": [{}] * 1001}}, "bring 1,000"),
        ("/route", {"query": "a", "tools": {f"t{n}": "" for n in range(1001)}}, "bring 1,000"),
        ("/route", {"query": "a", "tools": {"s" * 5000: [{"name": "a"}]}}, "name is over 1,000"),
        ("/select", {"messages": WEATHER}, "tools: Field required"),
        ("/select", {"messages": {}, "tools": []}, "messages must be a list"),
        ("/select", {"messages": [{"role": "usr"}], "tools": []}, "messages[0]: unknown role"),
        ("/select", {"messages": WEATHER, "tools": [{}]}, "tools[0]: "),
        ("/select", {"messages": WEATHER, "tools": [{"name": "a"}] * 1001}, "bring 1,000"),
        ("/select", {"messages": WEATHER, "tools": [], "max_tools": 0}, "max_tools: "),
        ("/select", {"messages": ["hi", ["ai", "hi"]] * 10_001, "tools": []}, "more than 10,000"),
        (
            "/select",
            {
                "messages": [{"type": "function_call", "name": f"t{n}"} for n in range(257)],
                "tools": [],
            },
            "more than 256 different tools",
        ),
    ],
)
def test_a_wrong_field_is_named_in_one_short_line(client, path, body, cause):
    response = post(client, path, **body)
    assert response.status_code == 422
    assert cause in response.json()["detail"]
    assert len(response.content) < 300


@pytest.mark.parametrize(
    ("content", "headers", "status", "cause"),
    [
        (b'{"query": ', JSON, 400, "not JSON"),
        (b'{"query": "\xff"}', JSON, 400, "parsing the body"),
        (b"[" * 100_000, JSON, 400, "parsing the body"),
        (b"", JSON, 422, "a JSON object"),
        (b"[]", JSON, 422, "a JSON object"),
        (b'{"query": "a"}', {"content-type": "text/plain"}, 415, "application/json"),
        (b" " * (4 * 2**20 + 1), JSON, 413, "4,194,304 bytes"),
        ([b" " * 2**20] * 5, JSON, 413, "4,194,304 bytes"),
        (b'{"query": "a"}', JSON | {"host": "other.test"}, 421, "Host"),
        (b'{"query": "a"}', JSON | {"origin": "https://other.test"}, 403, "Origin"),
    ],
    ids=lambda value: None if isinstance(value, int) else "",
)
def test_a_malformed_request_is_refused(client, content, headers, status, cause):
    response = client.post("/route", content=content, headers=headers)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True)


@pytest.mark.parametrize("path", ["/route", "/select"])
def test_a_schema_that_is_nested_too_deeply_is_refused(client, path):
    tools = '[{"name": "a", "parameters": ' + '{"a":' * 700 + "1" + "}" * 701 + "]"
    field = "query" if path == "/route" else "messages"
    response = client.post(path, content=f'{{"{field}": "a", "tools": {tools}}}', headers=JSON)
    assert response.status_code == 422
    assert "parameters nest over 100 levels deep" in response.json()["detail"]


KEYS = st.sampled_from(["name", "type", "role", "content", "function", "parameters", "tool_calls"])
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["user", "assistant", "a", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@given(VALUES, VALUES)
def test_no_json_makes_the_server_fail(client, first, second):
    assert post(client, "/route", query="a", tools=[first, second]).status_code in (200, 422)
    selected = post(client, "/select", messages=[first], tools=CHAT_TOOLS, tool_choice=second)
    assert selected.status_code in (200, 422)
    assert post(client, "/select", messages="a", tools=[first]).status_code in (200, 422)


def test_tools_lists_names(client):
    assert client.get("/tools", params={"contains": "FILE", "limit": 2}).json() == {
        "count": len(TOOLS),
        "names": ["delete_file", "read_file"],
    }


def test_metrics_count_answers_and_refusals(served_router):
    with serving(create_app(served_router)) as client:
        saved = post(client, "/route", query="get_weather").json()["savings"]["tokens_saved"]
        post(client, "/route", query="", tools=[])
        client.post("/route", headers={"origin": "null"})
        client.get("/missing")
        assert metric(client, "requests_total", endpoint="/route", status="200") == 2
        assert metric(client, "requests_total", endpoint="/route", status="403") == 1
        assert metric(client, "requests_total", endpoint="other", status="404") == 1
        assert metric(client, "request_duration_seconds_count", endpoint="/route") == 3
        assert metric(client, "tokens_saved_total", endpoint="/route") == saved
        assert metric(client, "no_tool_fits_total") == 1
        assert metric(client, "tools") == len(TOOLS)


def test_openapi_describes_the_answers(client):
    document = client.get("/openapi.json").json()
    assert set(document["paths"]) == {"/route", "/select", "/tools", "/health", "/metrics"}
    described = document["components"]["schemas"]["RouteResponse"]["properties"]
    assert described.keys() == post(client, "/route", query="a").json().keys()


def test_with_a_token_only_the_fixed_pages_are_open(served_router):
    with serving(create_app(served_router, token="secret")) as client:
        assert client.get("/health").json() == {"status": "ok"}
        assert client.get("/openapi.json").json()["security"] == [{"token": []}]
        for path in ("/route", "/select", "/tools", "/metrics"):
            assert client.get(path).status_code == 401
        client.headers["authorization"] = "Bearer secret"
        assert names(post(client, "/route", query="get_weather", k=1)) == ["get_weather"]
